#include "ptx-frontend/lowering/calling_convention.h"

#include "ptx-frontend/lowering/operands.h"

#include <llvm/IR/IRBuilder.h>
#include <microcuda/kernel.h>

#include <numeric>

namespace microcuda::ptx {
namespace {

using Scalars = llvm::SmallVector<llvm::Value *>;

constexpr uint64_t maxBytesByValue = 256;

bool travelsByPointer(const Variable &formal) { return formal.isUnsized() || formal.size > maxBytesByValue; }

Type pieceOf(const Variable &formal) {
    if (formal.type.isPredicate())
        return pred;
    const uint64_t widest = std::max<uint64_t>(formal.alignment, formal.type.bytes());
    return b8.withBits(8 * std::gcd(formal.size, std::min<uint64_t>(widest, 8)));
}

uint64_t pieceCount(const Variable &formal) { return formal.size / pieceOf(formal).bytes(); }

// The same bits in pieces of another width.
Values recut(const Values &pieces, Type wanted) {
    const size_t together = std::max<size_t>(wanted.bits / pieces.front().type().bits, 1);
    Values result;
    for (size_t first = 0; first < pieces.size(); first += together)
        llvm::append_range(result, split(concatenate(std::span(pieces).subspan(first, together)), wanted));
    return result;
}

// Calls `access(pointer, alignment)` for the place of each of `formal`'s pieces in a .param variable.
template <class Access>
void forEachPiece(FunctionLowering &function, const Variable &formal, const Variable &variable, Access access) {
    llvm::Value *base = function.pointerTo(variable);
    for (uint64_t offset = 0; offset < formal.size; offset += pieceOf(formal).bytes())
        access(function.builder.CreatePtrAdd(base, function.builder.getInt32(offset)),
               llvm::commonAlignment(llvm::Align(variable.alignment), offset));
}

// Appends what `operand` holds, in the pieces of `formal`.
void gather(FunctionLowering &function, const Variable &formal, const Operand &operand, Scalars &scalars) {
    llvm::IRBuilderBase &builder = function.builder;
    const Type piece = pieceOf(formal);
    if (operand.symbol) {
        forEachPiece(function, formal, *operand.symbol->asVariable(), [&](llvm::Value *pointer, llvm::Align alignment) {
            scalars.push_back(builder.CreateAlignedLoad(irType(builder, piece), pointer, alignment));
        });
        return;
    }
    Values elements;
    for (const Operand &element : operand.asVector())
        elements.push_back(
            readScalar(function, element, element.reg ? element.reg->type : piece.withBits(formal.bits())));
    for (const Value &value : split(concatenate(elements), piece))
        scalars.push_back(value.ir());
}

// The reverse: takes `formal`'s pieces off the front of `scalars`.
void scatter(FunctionLowering &function, const Variable &formal, const Operand &operand,
             llvm::ArrayRef<llvm::Value *> &scalars) {
    llvm::IRBuilderBase &builder = function.builder;
    if (operand.symbol) {
        forEachPiece(function, formal, *operand.symbol->asVariable(), [&](llvm::Value *pointer, llvm::Align alignment) {
            builder.CreateAlignedStore(scalars.consume_front(), pointer, alignment);
        });
        return;
    }
    Values pieces;
    while (pieces.size() < pieceCount(formal))
        pieces.emplace_back(builder, scalars.consume_front(), pieceOf(formal));
    const Value whole = concatenate(pieces);
    unsigned position = 0;
    for (const Operand &element : operand.asVector())
        if (element.reg) {
            writeScalar(function, element, whole.field(position, element.reg->type));
            position += element.reg->type.bits;
        }
}

// Gives the results as the call's prototype cuts them. The callee has the same sizes, but perhaps other alignments.
Scalars callDirectly(FunctionLowering &function, const Call &call, const Function &callee) {
    llvm::IRBuilderBase &builder = function.builder;
    Scalars arguments;
    for (const auto &[index, formal] : llvm::enumerate(callee.parameters)) {
        if (index == call.arguments.size()) // the variadic part was left out
            arguments.push_back(llvm::Constant::getNullValue(builder.getPtrTy(LocalSpace)));
        else if (travelsByPointer(formal))
            arguments.push_back(function.pointerTo(*call.arguments[index].symbol->asVariable()));
        else
            gather(function, formal, call.arguments[index], arguments);
    }
    for (const auto &[formal, operand] : llvm::zip(callee.results, call.results))
        if (travelsByPointer(formal))
            arguments.push_back(function.pointerTo(*operand.symbol->asVariable()));

    llvm::Value *returned = builder.CreateCall(function.kernel.functions.at(&callee), arguments);
    unsigned next = 0;
    const auto takePiece = [&] {
        return returned->getType()->isStructTy() ? builder.CreateExtractValue(returned, next++) : returned;
    };
    Scalars results;
    for (const auto &[formal, wanted] : llvm::zip(callee.results, call.prototype->results)) {
        if (travelsByPointer(formal))
            continue;
        Values pieces;
        while (pieces.size() < pieceCount(formal))
            pieces.emplace_back(builder, takePiece(), pieceOf(formal));
        for (const Value &piece : recut(pieces, pieceOf(wanted)))
            results.push_back(piece.ir());
    }
    return results;
}

// A switch over every function that the address could be.
Scalars callIndirectly(FunctionLowering &function, const Call &call) {
    llvm::IRBuilderBase &builder = function.builder;
    const Value address = readScalar(function, *call.callee, call.callee->reg->type).to(u64);
    llvm::BasicBlock *invalid = function.newBlock();
    llvm::BasicBlock *after = function.newBlock();
    llvm::SwitchInst *dispatch = builder.CreateSwitch(address.ir(), invalid);
    builder.SetInsertPoint(invalid);
    callPrimitive(builder, Primitive::Trap, {builder.getInt32(McTrapBadCall)});
    builder.CreateUnreachable();

    builder.SetInsertPoint(after);
    Scalars results;
    for (const Variable &formal : call.prototype->results)
        for (uint64_t count = travelsByPointer(formal) ? 0 : pieceCount(formal); count > 0; --count)
            results.push_back(builder.CreatePHI(irType(builder, pieceOf(formal)), 0));

    const auto &allTargets = function.kernel.program.indirectTargets;
    if (const auto targets = allTargets.find(call.prototype->signature()); targets != allTargets.end())
        for (const Function *target : targets->second) {
            llvm::BasicBlock *block = function.newBlock();
            dispatch->addCase(builder.getInt64(target->address), block);
            builder.SetInsertPoint(block);
            for (const auto &[phi, value] : llvm::zip(results, callDirectly(function, call, *target)))
                llvm::cast<llvm::PHINode>(phi)->addIncoming(value, block);
            builder.CreateBr(after);
            after->moveAfter(block);
        }
    builder.SetInsertPoint(after);
    return results;
}

} // namespace

llvm::FunctionType *functionTypeOf(llvm::IRBuilderBase &builder, const Function &function) {
    llvm::SmallVector<llvm::Type *> parameters;
    llvm::SmallVector<llvm::Type *> results;
    const auto add = [&](const Variable &formal, llvm::SmallVector<llvm::Type *> &byValue) {
        if (travelsByPointer(formal))
            parameters.push_back(builder.getPtrTy(LocalSpace));
        else
            byValue.append(pieceCount(formal), irType(builder, pieceOf(formal)));
    };
    if (!function.isKernel)
        for (const Variable &formal : function.parameters)
            add(formal, parameters);
    for (const Variable &formal : function.results)
        add(formal, results);

    llvm::Type *result = results.empty() ? builder.getVoidTy() : results.front();
    return llvm::FunctionType::get(results.size() > 1 ? llvm::StructType::get(builder.getContext(), results) : result,
                                   parameters, false);
}

void receiveArguments(FunctionLowering &function) {
    const Scalars all(llvm::make_pointer_range(function.function.args()));
    llvm::ArrayRef<llvm::Value *> rest = all;
    for (const auto &[formal, operand] : llvm::zip(function.source.parameters, function.body.parameters)) {
        if (travelsByPointer(formal))
            function.frame[&formal] = rest.consume_front();
        else
            scatter(function, formal, operand, rest);
    }
    for (const Variable &formal : function.source.results)
        if (travelsByPointer(formal))
            function.frame[&formal] = rest.consume_front();
}

void returnResults(FunctionLowering &function) {
    Scalars results;
    for (const auto &[formal, operand] : llvm::zip(function.source.results, function.body.results))
        if (!travelsByPointer(formal))
            gather(function, formal, operand, results);
    if (results.size() > 1)
        function.builder.CreateAggregateRet(results.data(), results.size());
    else if (results.empty())
        function.builder.CreateRetVoid();
    else
        function.builder.CreateRet(results.front());
}

void emitCall(FunctionLowering &function, const Call &call) {
    const Scalars all = call.isIndirect() ? callIndirectly(function, call)
                                          : callDirectly(function, call, *call.prototype->resolved().asFunction());
    llvm::ArrayRef<llvm::Value *> rest = all;
    for (const auto &[formal, operand] : llvm::zip(call.prototype->results, call.results))
        if (!travelsByPointer(formal))
            scatter(function, formal, operand, rest);
}

} // namespace microcuda::ptx

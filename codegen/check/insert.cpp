// Makes a kernel ask the driver's checker before each access, and tell it of each fence, barrier and collective.
// An access that the checker refuses is skipped, and gives zero.
#include "codegen/analysis/meetings.h"
#include "codegen/check/origins.h"
#include "codegen/checks.h"
#include "codegen/passes.h"
#include "ptx-frontend/check_marks.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace microcuda::codegen {
namespace {

using check::Event;
using check::Site;

constexpr unsigned widestVector = 16; // in bytes

const MDNode *statementOf(const Instruction &instruction) { return instruction.getMetadata(ptx::statementMetadata); }

bool has(const Instruction &instruction, ptx::Traits trait) {
    return (mdconst::extract<ConstantInt>(statementOf(instruction)->getOperand(0))->getZExtValue() & trait) != 0;
}

bool calls(const Instruction &instruction, StringRef name) {
    const auto *call = dyn_cast<CallInst>(&instruction);
    return call && call->getCalledOperand()->getName() == name;
}

Value *addressOf(Instruction &instruction) {
    if (const Use *address = addressOperand(instruction))
        return *address;
    return primitiveOf(&instruction) == Primitive::AtomicUpdate ? instruction.getOperand(0) : nullptr;
}

unsigned bytesOf(Instruction &access) {
    const Value *value = isa<StoreInst>(access)           ? access.getOperand(0)
                         : isa<AtomicCmpXchgInst>(access) ? access.getOperand(1)
                                                          : &access;
    return access.getDataLayout().getTypeStoreSize(value->getType());
}

// The accesses from `first` on that are one vector to the hardware.
SmallVector<Instruction *, 4> vectorStartingAt(Instruction &first) {
    SmallVector<Instruction *, 4> elements = {&first};
    const unsigned bytes = bytesOf(first);
    const auto displaced = [](Instruction &access) { return splitDisplacement(addressOf(access)); };
    const Displaced start = displaced(first);
    for (Instruction *next = first.getNextNode(); next && elements.size() * bytes < widestVector;
         next = next->getNextNode()) {
        if (!next->mayReadOrWriteMemory())
            continue;
        if (!isa<LoadInst, StoreInst>(next) || next->getOpcode() != first.getOpcode() ||
            statementOf(*next) != statementOf(first) || bytesOf(*next) != bytes ||
            displaced(*next).value != start.value ||
            displaced(*next).bytes - start.bytes != static_cast<int64_t>(elements.size()) * bytes)
            break;
        elements.push_back(next);
    }
    return elements;
}

class Inserter {
public:
    Inserter(Function &function, CatalogueBuilder &catalogue)
        : function(function), builder(function.getContext()), catalogue(catalogue) {}

    void noteStart() {
        builder.SetInsertPoint(function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
        Value *block = builder.getInt64(0);
        for (const unsigned axis : {2, 1, 0}) {
            const auto along = [&](Primitive what) {
                return builder.CreateZExt(callPrimitive(builder, what, builder.getInt32(axis)), block->getType());
            };
            Value *scaled = builder.CreateMul(block, along(Primitive::GridSize));
            block = builder.CreateAdd(scaled, along(Primitive::BlockId));
        }
        note({.event = Event::Start}, block);
    }

    void run() {
        const Origins origins(function, catalogue);
        // Guards change what later accesses look like, so all are planned before any is made.
        std::vector<std::pair<SmallVector<Instruction *, 4>, Value *>> guards;
        SmallPtrSet<Instruction *, 32> planned;
        for (const auto [instruction, place] : placeStatements()) {
            builder.SetInsertPoint(instruction);
            if (isa<FenceInst>(instruction)) {
                note({.place = place, .event = Event::Fence}, builder.getInt32(0));
            } else if (meetingKindOf(instruction)) {
                noteMeeting(*cast<CallInst>(instruction), place);
            } else if (Value *address = addressOf(*instruction); address && !planned.contains(instruction)) {
                const auto elements = vectorStartingAt(*instruction);
                planned.insert_range(elements);
                guards.emplace_back(elements, ask(elements, place, origins.of(address)));
            }
        }
        for (const auto &[elements, allowed] : guards)
            guard(elements, allowed);
        for (Instruction *instruction : instructionsOf(function)) {
            if (calls(*instruction, ptx::enterMark) || calls(*instruction, ptx::leaveMark))
                instruction->eraseFromParent();
            else if (auto *load = dyn_cast<LoadInst>(instruction))
                load->setVolatile(false);
        }
    }

private:
    // Gives each marked instruction its place, within the calls that were inlined around it.
    std::vector<std::pair<Instruction *, uint32_t>> placeStatements() {
        std::vector<std::pair<Instruction *, uint32_t>> placed;
        DenseMap<const BasicBlock *, SmallVector<uint32_t, 4>> callsOnEntry = {{&function.getEntryBlock(), {0}}};
        for (BasicBlock *block : ReversePostOrderTraversal(&function)) {
            SmallVector<uint32_t, 4> open = callsOnEntry.lookup(block);
            for (Instruction &instruction : *block) {
                if (calls(instruction, ptx::enterMark))
                    open.push_back(catalogue.addPlace(*statementOf(instruction), open.back()));
                else if (calls(instruction, ptx::leaveMark))
                    open.pop_back();
                else if (const MDNode *statement = statementOf(instruction))
                    placed.emplace_back(&instruction, catalogue.addPlace(*statement, open.back()));
            }
            for (const BasicBlock *next : successors(block))
                callsOnEntry.try_emplace(next, open);
        }
        return placed;
    }

    Value *note(const Site &site, Value *value, Value *qualifier = nullptr) {
        Type *type = withoutPointers(value->getType(), function.getDataLayout());
        Type *wide = builder.getInt64Ty();
        const FunctionCallee callee =
            function.getParent()->getOrInsertFunction(checkNotePrefix + std::to_string(type->getIntegerBitWidth()),
                                                      builder.getInt1Ty(), builder.getInt32Ty(), type, wide);
        CallInst *call = builder.CreateCall(
            callee, {builder.getInt32(catalogue.addSite(site)), builder.CreateBitOrPointerCast(value, type),
                     qualifier ? builder.CreateZExt(qualifier, wide) : builder.getInt64(0)});
        call->setDoesNotThrow();
        call->setConvergent();
        call->setCannotMerge();
        return call;
    }

    void noteMeeting(CallInst &call, uint32_t place) {
        const Primitive primitive = *primitiveOf(&call);
        const bool isCollective = meetingKindOf(&call) == MeetingKind::Collective;
        const auto tell = [&](Event event) {
            note({.place = place,
                  .event = event,
                  .collective = static_cast<uint8_t>(primitive),
                  .mayDiverge = has(call, ptx::MayDiverge)},
                 call.getArgOperand(0), isCollective ? nullptr : call.getArgOperand(1));
        };
        if (primitive == Primitive::BarrierArrive)
            return tell(Event::ArriveAtBarrier);
        tell(isCollective ? Event::WaitAtCollective : Event::WaitAtBarrier);
        builder.SetInsertPoint(call.getNextNode());
        if (!isCollective || primitive == Primitive::WarpSync)
            tell(isCollective ? Event::LeaveWarpSync : Event::LeaveBarrier);
    }

    // Whether the access may go ahead.
    Value *ask(ArrayRef<Instruction *> elements, uint32_t place, Value *origin) {
        Instruction &access = *elements.front();
        Value *address = addressOf(access);
        const unsigned space = address->getType()->getPointerAddressSpace();
        const uint8_t bytes = elements.size() * bytesOf(access);
        const bool isVector = !has(access, ptx::IsPiecemeal) && isPowerOf2_32(bytes);
        return note({.place = place,
                     .bytes = bytes,
                     .alignment = static_cast<uint8_t>(isVector ? bytes : bytesOf(access)),
                     .event = isa<LoadInst>(access)    ? Event::Load
                              : isa<StoreInst>(access) ? Event::Store
                                                       : Event::Update,
                     .space = space == ptx::SharedSpace  ? check::Space::Shared
                              : space == ptx::LocalSpace ? check::Space::Local
                                                         : check::Space::Generic,
                     .isAtomic = has(access, ptx::IsAtomic),
                     .acquires = has(access, ptx::Acquires),
                     .releases = has(access, ptx::Releases)},
                    address, origin);
    }

    // Only arithmetic lies between the elements, so loads may move up to the first and stores down to the last.
    void guard(ArrayRef<Instruction *> elements, Value *allowed) {
        const bool loads = isa<LoadInst>(elements.front());
        Instruction *anchor = loads ? elements.front() : elements.back();
        BasicBlock *skipping = anchor->getParent();
        Instruction *end = SplitBlockAndInsertIfThen(allowed, anchor->getIterator(), /*Unreachable=*/false);
        BasicBlock *after = anchor->getParent();
        for (auto [index, element] : enumerate(elements)) {
            element->moveBefore(end->getIterator());
            element->setMetadata(LLVMContext::MD_invariant_load, nullptr); // or it might be hoisted out again
            builder.SetInsertPoint(element);
            if (loads)
                element->setOperand(0, offsetBy(builder, addressOf(*elements.front()), index * bytesOf(*element)));
            if (element->use_empty())
                continue;
            builder.SetInsertPoint(after->begin());
            PHINode *result = builder.CreatePHI(element->getType(), 2);
            element->replaceAllUsesWith(result);
            result->addIncoming(element, end->getParent());
            result->addIncoming(Constant::getNullValue(element->getType()), skipping);
        }
    }

    Function &function;
    IRBuilder<> builder;
    CatalogueBuilder &catalogue;
};

} // namespace

void insertChecks(Kernel &kernel) {
    if (!kernel.module.getModuleFlag(ptx::markedModuleFlag))
        return;
    CatalogueBuilder catalogue;
    Inserter(*kernel.function, catalogue).noteStart();
    for (Function &function : kernel.module) {
        if (function.isDeclaration())
            continue;
        Inserter(function, catalogue).run();
        runPasses(function, "adce"); // most origins lead to no access
    }
    catalogue.emit(kernel.module);
}

} // namespace microcuda::codegen

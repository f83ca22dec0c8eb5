// Floating-point instructions reach this pass whole, so it can fuse them, and spare them work that no program could
// tell from the hardware's: flushing what is already flushed, and choosing the bits of a NaN that nothing looks at.
// It sees one function and no target, so its choices, and the results, are the same on every CPU.
#include "ptx-frontend/finish_arithmetic.h"

#include "ptx-frontend/float_operation.h"
#include "ptx-frontend/fusion.h"
#include "ptx-frontend/thread_ir.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace microcuda::ptx {
namespace {

using enum FloatOperation::Kind;
using ValueSet = llvm::SetVector<llvm::Value *>; // ordered, so that the output is reproducible

// Following values through the instructions that only pass them on.

llvm::iterator_range<llvm::Use *> carriedOperands(llvm::Value *value) {
    if (!llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::BitCastInst>(value))
        return {nullptr, nullptr};
    return llvm::drop_begin(llvm::cast<llvm::User>(value)->operands(), llvm::isa<llvm::SelectInst>(value) ? 1 : 0);
}

bool isCarrier(llvm::Value *value) { return !carriedOperands(value).empty(); }

// `sources`, and the carriers that may hold one of them.
ValueSet reachedFrom(ValueSet sources) {
    for (size_t index = 0; index < sources.size(); ++index)
        for (llvm::User *user : sources[index]->users())
            if (isCarrier(user))
                sources.insert(user);
    return sources;
}

// Those of `reached` that hold nothing but its sources, and harmless constants.
ValueSet unmixed(ValueSet reached, llvm::function_ref<bool(llvm::Constant *)> isHarmless) {
    const auto isForeign = [&](llvm::Value *operand) {
        auto *constant = llvm::dyn_cast<llvm::Constant>(beforeCasts(operand));
        return constant ? !isHarmless(constant) : !reached.contains(operand);
    };
    ValueSet mixed;
    for (llvm::Value *value : reached)
        if (llvm::any_of(carriedOperands(value), isForeign))
            mixed.insert(value);
    mixed = reachedFrom(std::move(mixed));
    reached.remove_if([&](llvm::Value *value) { return mixed.contains(value); });
    return reached;
}

// Whether `constant` is known, and every lane of it, read as `type`, passes the test.
bool allLanes(const llvm::Constant *constant, Type type, llvm::function_ref<bool(const llvm::APFloat &)> test) {
    if (!llvm::isa<llvm::ConstantInt, llvm::ConstantFP>(constant))
        return false;
    const auto *real = llvm::dyn_cast<llvm::ConstantFP>(constant);
    const llvm::APInt bits = real ? real->getValueAPF().bitcastToAPInt() : constant->getUniqueInteger();
    const Type lane = type.lane();
    const llvm::fltSemantics &half = lane == f16 ? llvm::APFloat::IEEEhalf() : llvm::APFloat::BFloat();
    for (unsigned position = 0; position < type.bits; position += lane.bits)
        if (!test({lane == f32 ? llvm::APFloat::IEEEsingle() : half, bits.extractBits(lane.bits, position)}))
            return false;
    return true;
}

ValueSet resultsOf(std::span<llvm::CallInst *const> calls, Type type, bool flushedOnly = false) {
    ValueSet results;
    for (llvm::CallInst *call : calls)
        if (const FloatOperation operation = operationOf(call);
            operation.type == type && operation.flush >= flushedOnly)
            results.insert(call);
    return results;
}

// NaNs. Every f32 and 16-bit operation of the hardware gives one NaN, whatever its operands were.

bool treatsNaNsAlike(const llvm::User *user, Type type) {
    if (const std::optional<FloatOperation> operation = FloatOperation::behind(user))
        return operation->type == type;
    if (primitiveOf(user) == Primitive::WarpProduct)
        return type == f32;
    // These come of comparisons, conversions to integers, and matrix products.
    using enum llvm::Intrinsic::IndependentIntrinsics;
    const auto *call = llvm::dyn_cast<llvm::IntrinsicInst>(user);
    return type == f32 && (call ? llvm::is_contained({roundeven, floor, ceil, fma}, call->getIntrinsicID())
                                : llvm::isa<llvm::FCmpInst, llvm::FPToSIInst, llvm::FPToUIInst>(user));
}

// The carriers among `reached` whose bits something may look at.
ValueSet observedCarriers(const ValueSet &reached, Type type) {
    const auto observes = [&](llvm::User *user) { return !isCarrier(user) && !treatsNaNsAlike(user, type); };
    ValueSet observed;
    for (llvm::Value *value : reached)
        if (llvm::any_of(value->users(), observes))
            observed.insert(value);
    for (size_t index = 0; index < observed.size(); ++index)
        for (llvm::Value *operand : carriedOperands(observed[index]))
            if (reached.contains(operand))
                observed.insert(operand);
    return observed;
}

// For a phi, that is on the edge itself, which keeps the work out of a loop that the edge leaves.
llvm::Instruction *pointBefore(llvm::Use &use) {
    auto *phi = llvm::dyn_cast<llvm::PHINode>(use.getUser());
    if (!phi)
        return llvm::cast<llvm::Instruction>(use.getUser());
    if (llvm::isa<llvm::BranchInst>(phi->getIncomingBlock(use)->getTerminator()))
        llvm::SplitCriticalEdge(phi->getIncomingBlock(use), phi->getParent());
    return phi->getIncomingBlock(use)->getTerminator();
}

void canonicalise(llvm::Use &use, Type type) {
    llvm::IRBuilder<> builder(pointBefore(use));
    const Value number(builder, builder.CreateBitCast(use.get(), irType(builder, type)), type);
    llvm::Value *canonical = builder.CreateBitCast(canonicalNaN(number).ir(), use->getType());
    if (auto *phi = llvm::dyn_cast<llvm::PHINode>(use.getUser()))
        phi->setIncomingValueForBlock(phi->getIncomingBlock(use), canonical);
    else
        use.set(canonical);
}

// Makes a result canonical as late as can be: where it is looked at, or joins values that must keep their bits.
void canonicaliseNaNs(std::span<llvm::CallInst *const> calls, Type type) {
    const ValueSet reached = reachedFrom(resultsOf(calls, type));
    const ValueSet observed = observedCarriers(reached, type);
    const ValueSet results = unmixed(reached, [&](llvm::Constant *constant) {
        return allLanes(constant, type, [](const llvm::APFloat &x) { return !x.isNaN(); });
    });

    std::vector<llvm::Use *> exposed;
    for (llvm::Value *result : results) {
        const std::optional<FloatOperation> operation = FloatOperation::behind(beforeCasts(result));
        if (operation && (operation->saturate || operation->kind == MultiplyAddSmall))
            continue;
        for (llvm::Use &use : result->uses()) {
            llvm::User *user = use.getUser();
            if (isCarrier(user) ? observed.contains(user) && !results.contains(user) : !treatsNaNsAlike(user, type))
                exposed.push_back(&use);
        }
    }
    for (llvm::Use *use : exposed)
        canonicalise(*use, type);
}

// expf splits its argument with fma.rm of a saturated value, a constant and a far larger constant.
void recogniseSmallProduct(llvm::CallInst *call) {
    FloatOperation operation = operationOf(call);
    if (operation.kind != MultiplyAdd || operation.type != f32 || operation.rounding != Rounding::Down)
        return;
    const auto constant = [&](unsigned index) -> std::optional<float> {
        auto *number = llvm::dyn_cast<llvm::ConstantFP>(beforeCasts(call->getArgOperand(index)));
        if (auto *bits = llvm::dyn_cast<llvm::ConstantInt>(beforeCasts(call->getArgOperand(index))))
            return bits->getValue().bitsToFloat();
        return number ? std::optional(number->getValueAPF().convertToFloat()) : std::nullopt;
    };
    const std::optional<FloatOperation> source = FloatOperation::behind(beforeCasts(call->getArgOperand(0)));
    const std::optional<float> scale = constant(1), addend = constant(2);
    if (!source || source->type != f32 || !source->saturate || !scale || !addend)
        return;
    if (*addend >= 1 && *addend < 0x1p126F && *addend >= 2 * std::abs(*scale)) {
        llvm::IRBuilder<> builder(call);
        operation.kind = MultiplyAddSmall;
        replaceOperation(call, operation.defer(operandsOf(call, builder)));
    }
}

// Notes, for each operation, which operands can only be results of .ftz operations.
std::vector<FloatOperation> withFlushedOperands(std::span<llvm::CallInst *const> calls) {
    std::vector<FloatOperation> operations;
    for (llvm::CallInst *call : calls)
        operations.push_back(operationOf(call));
    for (const Type type : {f32, f16, f16x2}) {
        const ValueSet flushed = unmixed(reachedFrom(resultsOf(calls, type, true)), [&](llvm::Constant *constant) {
            return allLanes(constant, type, [](const llvm::APFloat &x) { return !x.isDenormal(); });
        });
        for (auto [call, operation] : llvm::zip(calls, operations))
            for (const llvm::Use &operand : call->args())
                if (operation.type == type && flushed.contains(operand))
                    operation.flushedOperands |= 1U << operand.getOperandNo();
    }
    return operations;
}

} // namespace

void finishArithmetic(llvm::Function &function) {
    fuseMultiplyAdds(function);
    for (llvm::CallInst *call : operationsIn(function))
        recogniseSmallProduct(call);

    const std::vector<llvm::CallInst *> calls = operationsIn(function);
    const std::vector<FloatOperation> operations = withFlushedOperands(calls);
    for (const Type type : {f32, f16, f16x2, bf16, bf16x2})
        canonicaliseNaNs(calls, type);

    for (auto [call, operation] : llvm::zip(calls, operations)) {
        llvm::IRBuilder<> builder(call);
        replaceOperation(call, operation.expand(operandsOf(call, builder)));
    }
}

} // namespace microcuda::ptx

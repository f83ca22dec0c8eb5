// The rule is the one that ptxas was seen to follow; tests/conformance/arithmetic has the recordings.
#include "ptx-frontend/fusion.h"

#include "ptx-frontend/float_operation.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/ValueHandle.h>
#include <llvm/Transforms/Utils/Local.h>

namespace microcuda::ptx {
namespace {

using enum FloatOperation::Kind;

// An operand of an add or sub that is a product, or its negation.
struct Term {
    llvm::Use *use;
    bool negated;
};

bool isSum(const FloatOperation &operation) {
    return operation.fusible && (operation.kind == Add || operation.kind == Subtract);
}

// Whether control always runs from one block to the other, with no choice or join between.
bool runsInto(const llvm::BasicBlock *from, const llvm::BasicBlock *to) {
    for (const llvm::BasicBlock *block = from; block != to; block = block->getSingleSuccessor())
        if (const llvm::BasicBlock *next = block->getSingleSuccessor();
            !next || next == from || !next->getSinglePredecessor())
            return false;
    return true;
}

llvm::CallInst *productBehind(llvm::Value *value) {
    value = beforeCasts(value);
    const std::optional<FloatOperation> operation = FloatOperation::behind(value);
    if (operation && operation->kind == Negate)
        return productBehind(llvm::cast<llvm::CallInst>(value)->getArgOperand(0));
    const bool isFusible = operation && operation->kind == Multiply && operation->fusible && !operation->saturate;
    return isFusible ? llvm::cast<llvm::CallInst>(value) : nullptr;
}

// Follows `value`, which is `product` or its negation, to the sums that use it. Fails if anything else does.
bool collectTerms(llvm::CallInst *product, llvm::Value *value, bool negated, std::vector<Term> &terms) {
    const FloatOperation multiply = operationOf(product);
    return llvm::all_of(value->uses(), [&](llvm::Use &use) {
        auto *user = llvm::cast<llvm::Instruction>(use.getUser());
        if (llvm::isa<llvm::BitCastInst>(user))
            return collectTerms(product, user, negated, terms);
        const std::optional<FloatOperation> operation = FloatOperation::behind(user);
        if (!operation || operation->type != multiply.type)
            return false;
        if (operation->kind == Negate && (multiply.flush || !operation->flush))
            return collectTerms(product, user, !negated, terms);
        terms.push_back({&use, negated});
        return isSum(*operation) && operation->flush == multiply.flush &&
               productBehind(user->getOperand(1 - use.getOperandNo())) != product &&
               runsInto(product->getParent(), user->getParent());
    });
}

void fuse(llvm::CallInst *product, Term term) {
    auto *call = llvm::cast<llvm::CallInst>(term.use->getUser());
    FloatOperation sum = operationOf(call);
    llvm::IRBuilder<> builder(call);
    const auto negatedIf = [&](bool negate, Value x) {
        return negate ? FloatOperation{Negate, sum.type}.defer({x}) : x;
    };

    const unsigned side = term.use->getOperandNo();
    const Values factors = operandsOf(product, builder);
    const Value factor = negatedIf(term.negated != (sum.kind == Subtract && side == 1), factors[0]);
    const Value addend = negatedIf(sum.kind == Subtract && side == 0, operandsOf(call, builder)[1 - side]);
    sum.kind = MultiplyAdd;
    replaceOperation(call, sum.defer({factor, factors[1], addend}));
}

// Fuses the left product of `sum`, or else the right, into all its sums, if it has no more than `mostSums`.
void fuseInto(llvm::CallInst *sum, size_t mostSums) {
    for (const unsigned side : {0, 1}) {
        llvm::CallInst *product = productBehind(sum->getArgOperand(side));
        std::vector<Term> terms;
        if (!product || !collectTerms(product, product, false, terms) || terms.size() > mostSums)
            continue;
        for (const Term term : terms)
            fuse(product, term);
        return;
    }
}

// A use whose own result is never used does not keep a product from being fused.
void removeUnused(llvm::Function &function) {
    for (llvm::BasicBlock &block : llvm::reverse(function))
        for (llvm::Instruction &instruction : llvm::make_early_inc_range(llvm::reverse(block)))
            if (llvm::isInstructionTriviallyDead(&instruction))
                instruction.eraseFromParent();
}

} // namespace

void fuseMultiplyAdds(llvm::Function &function) {
    removeUnused(function);
    for (const size_t mostSums : {size_t{1}, SIZE_MAX}) {
        std::vector<llvm::WeakVH> sums;
        for (llvm::CallInst *call : operationsIn(function))
            if (isSum(operationOf(call)))
                sums.emplace_back(call);
        for (const llvm::WeakVH &sum : sums)
            if (sum)
                fuseInto(llvm::cast<llvm::CallInst>(sum), mostSums);
    }
    removeUnused(function);
}

} // namespace microcuda::ptx

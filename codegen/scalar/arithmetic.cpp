// Rewrites the arithmetic that the target lacks, or that LLVM would not vectorise, and the atomic operations that
// have no instruction.
#include "codegen/ir.h"
#include "codegen/scalar/stages.h"
#include "ptx-frontend/device_library.h"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

namespace microcuda::codegen {
namespace {

// The library function that does the work of `call` on a CPU without FMA and F16C.
const char *softReplacement(const CallInst &call) {
    if (call.getIntrinsicID() == Intrinsic::fma)
        return call.getType()->isFloatTy() ? "mc_soft_fma_f32" : "mc_soft_fma_f64";
    if (primitiveOf(&call) == Primitive::HalfToFloat)
        return "mc_soft_half_to_float";
    return primitiveOf(&call) == Primitive::FloatToHalf ? "mc_soft_float_to_half" : nullptr;
}

void adaptCall(CallInst &call, CpuTarget target) {
    IRBuilder<> builder(&call);
    if (const char *name = softReplacement(call); name && target == CpuTarget::X86V2) {
        call.setCalledFunction(ptx::libraryFunction(*call.getModule(), name));
        call.setDoesNotAccessMemory();
    } else if (primitiveOf(&call) == Primitive::HalfToFloat) {
        Value *half = builder.CreateBitCast(call.getOperand(0), builder.getHalfTy());
        replace(&call, builder.CreateFPExt(half, call.getType()));
    } else if (primitiveOf(&call) == Primitive::FloatToHalf) {
        Value *half = builder.CreateFPTrunc(call.getOperand(0), builder.getHalfTy());
        replace(&call, builder.CreateBitCast(half, call.getType()));
    }
}

// The high half of a 64-bit product, from 32-bit products: no vector unit multiplies 128-bit numbers.
void splitHighProduct(Instruction &instruction) {
    using namespace PatternMatch;
    Value *a = nullptr;
    Value *b = nullptr;
    const auto highOf = [](auto product) { return m_Trunc(m_Shr(product, m_SpecificInt(64))); };
    const bool isSigned = match(&instruction, highOf(m_Mul(m_SExt(m_Value(a)), m_SExt(m_Value(b)))));
    if (!isSigned && !match(&instruction, highOf(m_Mul(m_ZExt(m_Value(a)), m_ZExt(m_Value(b))))))
        return;
    if (!a->getType()->isIntegerTy(64) || b->getType() != a->getType() || instruction.getType() != a->getType() ||
        !instruction.getOperand(0)->getType()->isIntegerTy(128))
        return;

    IRBuilder<> builder(&instruction);
    const auto low = [&](Value *value) { return builder.CreateAnd(value, UINT32_MAX); };
    const auto high = [&](Value *value) { return builder.CreateLShr(value, 32); };
    const auto multiplyAdd = [&](Value *x, Value *y, Value *z) {
        return builder.CreateAdd(builder.CreateMul(x, y), z);
    };
    Value *aLow = low(a), *aHigh = high(a), *bLow = low(b), *bHigh = high(b);
    Value *first = multiplyAdd(aHigh, bLow, high(builder.CreateMul(aLow, bLow)));
    Value *second = high(multiplyAdd(aLow, bHigh, low(first)));
    Value *result = builder.CreateAdd(multiplyAdd(aHigh, bHigh, high(first)), second);
    if (isSigned)
        for (auto [sign, other] : {std::pair(a, b), std::pair(b, a)})
            result = builder.CreateSub(result, builder.CreateAnd(builder.CreateAShr(sign, 63), other));
    replace(&instruction, result);
}

// T atomic(ptr, T operand), as a compare-and-swap loop round `update`.
Function *atomicVersionOf(Function &update) {
    Module &module = *update.getParent();
    const std::string name = ("atomic." + update.getName()).str();
    if (Function *existing = module.getFunction(name))
        return existing;
    IRBuilder<> builder(module.getContext());
    Type *type = update.getReturnType();
    Function *atomic = Function::Create(FunctionType::get(type, {builder.getPtrTy(), type}, false),
                                        Function::InternalLinkage, name, module);
    atomic->setDoesNotThrow();
    const auto addBlock = [&] { return BasicBlock::Create(module.getContext(), "", atomic); };
    BasicBlock *entry = addBlock(), *attempt = addBlock(), *done = addBlock();

    builder.SetInsertPoint(entry);
    LoadInst *first = builder.CreateLoad(type, atomic->getArg(0));
    first->setAtomic(AtomicOrdering::Monotonic);
    builder.CreateBr(attempt);
    builder.SetInsertPoint(attempt);
    PHINode *old = builder.CreatePHI(type, 2);
    Value *swap =
        builder.CreateAtomicCmpXchg(atomic->getArg(0), old, builder.CreateCall(&update, {old, atomic->getArg(1)}), {},
                                    AtomicOrdering::AcquireRelease, AtomicOrdering::Acquire);
    old->addIncoming(first, entry);
    old->addIncoming(builder.CreateExtractValue(swap, 0), attempt);
    builder.CreateCondBr(builder.CreateExtractValue(swap, 1), done, attempt);
    builder.SetInsertPoint(done);
    builder.CreateRet(old);
    return atomic;
}

} // namespace

void adaptArithmetic(Kernel &kernel) {
    // Linking a library function adds to the module's list, which the loop then reaches too.
    for (Function &function : kernel.module)
        for (CallInst *call : reverse(instructionsOf<CallInst>(function)))
            adaptCall(*call, kernel.target);
    for (TruncInst *truncation : instructionsOf<TruncInst>(*kernel.function))
        splitHighProduct(*truncation);
}

// Lanes that ran the loop side by side on one address would each need a trip for every lane before them. As a call,
// it runs for one lane at a time.
void outlineAtomicUpdates(Kernel &kernel) {
    for (CallInst *call : instructionsOf<CallInst>(*kernel.function)) {
        if (primitiveOf(call) != Primitive::AtomicUpdate)
            continue;
        IRBuilder<> builder(call);
        Value *address = builder.CreateAddrSpaceCast(call->getOperand(0), builder.getPtrTy());
        replace(call, builder.CreateCall(atomicVersionOf(*cast<Function>(call->getOperand(1))),
                                         {address, call->getOperand(2)}));
    }
}

} // namespace microcuda::codegen

#include "ptx-frontend/lowering/memory_access.h"

#include "support/error.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <array>

namespace microcuda::ptx {

using llvm::AtomicOrdering;

AtomicOrdering orderOf(const Instruction &instruction, AtomicOrdering unstated) {
    static constexpr auto orders = std::to_array<std::pair<std::string_view, AtomicOrdering>>({
        {"volatile", AtomicOrdering::Monotonic},
        {"relaxed", AtomicOrdering::Monotonic},
        {"acquire", AtomicOrdering::Acquire},
        {"release", AtomicOrdering::Release},
        {"acq_rel", AtomicOrdering::AcquireRelease},
        {"sc", AtomicOrdering::SequentiallyConsistent},
    });
    for (const auto &[modifier, order] : orders)
        if (instruction.has(modifier))
            return order;
    return unstated;
}

const char *checkCachePolicy(const Instruction &instruction) {
    const bool agree = instruction.given("policy") == instruction.has("L2::cache_hint");
    return agree ? nullptr : "a cache policy and .L2::cache_hint go together";
}

Value loadAtomically(Emitter &op, Type type, Pointer pointer, AtomicOrdering order) {
    const Value bits = op.load(type.asBits(), pointer);
    llvm::cast<llvm::LoadInst>(bits.ir())->setAtomic(order);
    return bits.as(type);
}

void storeAtomically(Emitter &op, Value value, Pointer pointer, AtomicOrdering order) {
    const Type type = value.type().asBits();
    op.builder().CreateAlignedStore(value.as(type).ir(), pointer.ir, llvm::Align(type.bytes()))->setAtomic(order);
}

Value updateAtomically(Emitter &op, Pointer pointer, Value operand, std::string_view name,
                       Value (*update)(Value, Value)) {
    const Type type = operand.type();
    llvm::Module &module = *op.builder().GetInsertBlock()->getModule();
    const std::string fullName = fmt::format("update.{}.{}", name, nameOf(type));
    llvm::Function *function = module.getFunction(fullName);
    if (!function) {
        llvm::Type *bits = irType(op.builder(), type.asBits());
        function = llvm::Function::Create(llvm::FunctionType::get(bits, {bits, bits}, false),
                                          llvm::Function::InternalLinkage, fullName, module);
        llvm::IRBuilder<> builder(llvm::BasicBlock::Create(module.getContext(), "", function));
        const auto argument = [&](unsigned index) {
            return Value(builder, function->getArg(index), type.asBits()).as(type);
        };
        const Value old = argument(0);
        builder.CreateRet(update(old, argument(1)).as(type.asBits()).ir());
    }
    llvm::Value *old =
        callPrimitive(op.builder(), Primitive::AtomicUpdate, {pointer.ir, function, operand.as(type.asBits()).ir()});
    return Value(op.builder(), old, type.asBits()).as(type);
}

Value pointsInto(Emitter &op, Pointer pointer, StateSpace window) {
    const Primitive test = window == StateSpace::Shared ? Primitive::IsShared : Primitive::IsLocal;
    return {op.builder(), callPrimitive(op.builder(), test, {pointer.ir}), pred};
}

} // namespace microcuda::ptx

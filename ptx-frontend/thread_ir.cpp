#include "ptx-frontend/thread_ir.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <array>

namespace microcuda::ptx {
namespace {

enum class Result : uint8_t { Void, I1, I16, I32, I64, Float, Pointer, Texel, FirstOperand, LastOperand };

enum class Effect : uint8_t {
    Pure,     // may be moved, merged and dropped
    Lanes,    // depends on which lanes run it, and orders no memory
    Meeting,  // depends on which threads run it, and orders memory
    Opaque,   // like any unknown function
    NoReturn, // ends the thread
};

struct Signature {
    llvm::StringLiteral name;
    Result result;
    Effect effect;
};

// In the order of Primitive.
constexpr auto signatures = std::to_array<Signature>({
    {"thread_index", Result::I32, Effect::Pure},
    {"thread_id", Result::I32, Effect::Pure},
    {"block_size", Result::I32, Effect::Pure},
    {"block_id", Result::I32, Effect::Pure},
    {"grid_size", Result::I32, Effect::Pure},
    {"grid_id", Result::I64, Effect::Pure},
    {"multiprocessor_id", Result::I32, Effect::Pure},
    {"multiprocessor_count", Result::I32, Effect::Pure},
    {"dynamic_shared_bytes", Result::I32, Effect::Pure},
    {"environment_register", Result::I32, Effect::Pure},
    {"parameters", Result::Pointer, Effect::Pure},
    {"module_data", Result::Pointer, Effect::Pure},
    {"is_shared", Result::I1, Effect::Pure},
    {"is_local", Result::I1, Effect::Pure},
    {"half_to_float", Result::Float, Effect::Pure},
    {"float_to_half", Result::I16, Effect::Pure},
    {"atomic_update", Result::LastOperand, Effect::Opaque},
    {"active_mask", Result::I32, Effect::Lanes},
    {"warp_sync", Result::Void, Effect::Meeting},
    {"warp_shuffle", Result::I32, Effect::Meeting},
    {"warp_ballot", Result::I32, Effect::Meeting},
    {"warp_match", Result::I32, Effect::Meeting},
    {"warp_reduce", Result::I32, Effect::Meeting},
    {"warp_permute", Result::FirstOperand, Effect::Lanes},
    {"warp_product", Result::Texel, Effect::Lanes},
    {"barrier_sync", Result::Void, Effect::Meeting},
    {"barrier_arrive", Result::Void, Effect::Meeting},
    {"barrier_count", Result::I32, Effect::Meeting},
    {"exit", Result::Void, Effect::NoReturn},
    {"trap", Result::Void, Effect::NoReturn},
    {"assert_fail", Result::Void, Effect::Opaque},
    {"print", Result::I32, Effect::Opaque},
    {"allocate", Result::Pointer, Effect::Opaque},
    {"release", Result::Void, Effect::Opaque},
    {"nanoseconds", Result::I64, Effect::Opaque},
    {"image_call", Result::Texel, Effect::Opaque},
    {"yield", Result::Void, Effect::Meeting},
});
static_assert(signatures.size() == static_cast<size_t>(Primitive::Yield) + 1);

// A PTX identifier cannot hold a dot, so no user's function has this prefix.
constexpr llvm::StringLiteral prefix = "mc.";

llvm::Type *resultType(llvm::IRBuilderBase &builder, Result result, llvm::ArrayRef<llvm::Type *> operands) {
    if (result == Result::FirstOperand || result == Result::LastOperand)
        return result == Result::FirstOperand ? operands.front() : operands.back();
    if (result == Result::Texel)
        return llvm::StructType::get(builder.getContext(), llvm::SmallVector<llvm::Type *>(4, builder.getInt32Ty()));
    const std::array<llvm::Type *, 7> types = {builder.getVoidTy(),  builder.getInt1Ty(),  builder.getInt16Ty(),
                                               builder.getInt32Ty(), builder.getInt64Ty(), builder.getFloatTy(),
                                               builder.getPtrTy()};
    return types[static_cast<size_t>(result)];
}

void applyEffect(llvm::Function &function, Effect effect) {
    function.setDoesNotThrow();
    if (effect == Effect::Pure) {
        function.setDoesNotAccessMemory();
        function.setWillReturn();
        function.setSpeculatable();
    }
    if (effect == Effect::Lanes) {
        function.setOnlyAccessesInaccessibleMemory();
        function.setWillReturn();
    }
    if (effect == Effect::Lanes || effect == Effect::Meeting)
        function.setConvergent();
    if (effect == Effect::NoReturn)
        function.setDoesNotReturn();
}

} // namespace

llvm::CallInst *callPrimitive(llvm::IRBuilderBase &builder, Primitive primitive,
                              llvm::ArrayRef<llvm::Value *> operands) {
    const Signature &signature = signatures[static_cast<size_t>(primitive)];
    std::string name = (prefix + signature.name).str();
    llvm::SmallVector<llvm::Type *> types;
    for (llvm::Value *operand : operands) {
        types.push_back(operand->getType());
        if (signature.result >= Result::Texel)
            llvm::raw_string_ostream(name) << '.' << *operand->getType();
    }

    llvm::Module &module = *builder.GetInsertBlock()->getModule();
    llvm::Function *function = module.getFunction(name);
    if (!function) {
        auto *type = llvm::FunctionType::get(resultType(builder, signature.result, types), types, false);
        function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
        applyEffect(*function, signature.effect);
    }
    return builder.CreateCall(function, operands);
}

std::optional<Primitive> primitiveOf(const llvm::Value *value) {
    const auto *call = llvm::dyn_cast<llvm::CallInst>(value);
    llvm::StringRef name = call ? call->getCalledOperand()->getName() : "";
    if (!name.consume_front(prefix))
        return std::nullopt;
    const auto *found = std::ranges::find(signatures, name.split('.').first, &Signature::name);
    if (found == signatures.end())
        return std::nullopt;
    return static_cast<Primitive>(found - signatures.begin());
}

} // namespace microcuda::ptx

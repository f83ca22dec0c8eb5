// Gives the kernel its parameters (KernelArgument), and turns the primitives that ask about the launch or call the
// driver into ordinary IR on those. What the block class fixes becomes a constant.
#include "codegen/ir.h"
#include "codegen/scalar/stages.h"

#include <llvm/IR/ConstantRange.h>
#include <llvm/Transforms/Utils/Local.h>
#include <microcuda/kernel.h>

namespace microcuda::codegen {
namespace {

class Binder {
public:
    Binder(Function &function, BlockClass blocks)
        : function(function), blocks(blocks), builder(function.getContext()) {}

    void bind(CallInst &call, Primitive primitive) {
        builder.SetInsertPoint(&call);
        if (Value *value = valueOf(call, primitive))
            replace(&call, value);
    }

private:
    Value *valueOf(CallInst &call, Primitive primitive) {
        const auto launchField = [&](size_t offset) { return fromLaunch(call.getType(), offset); };
        const SmallVector<Value *> operands(call.args());
        switch (primitive) {
        case Primitive::ThreadIndex:
            return function.getArg(ThreadArgument);
        case Primitive::ThreadId:
            return threadId(constantOperand(call, 0));
        case Primitive::BlockSize:
            return blockSize(constantOperand(call, 0));
        case Primitive::BlockId:
            return function.getArg(BlockXArgument + constantOperand(call, 0));
        case Primitive::GridSize:
            return gridSize(constantOperand(call, 0));
        case Primitive::GridId:
            return launchField(offsetof(McLaunch, grid_id));
        case Primitive::MultiprocessorId:
            return loadField(builder, call.getType(), function.getArg(FrameArgument),
                             offsetof(McFrame, multiprocessor));
        case Primitive::MultiprocessorCount:
            return launchField(offsetof(McLaunch, multiprocessors));
        case Primitive::DynamicSharedBytes:
            return launchField(offsetof(McLaunch, dynamic_shared_bytes));
        case Primitive::EnvironmentRegister:
            return launchField(offsetof(McLaunch, environment) + sizeof(uint32_t) * constantOperand(call, 0));
        case Primitive::Parameters:
            return launchField(offsetof(McLaunch, params));
        case Primitive::ModuleData:
            return launchField(offsetof(McLaunch, module_data));
        case Primitive::Trap:
            return callService(builder, offsetof(McServices, trap), call.getType(), operands);
        case Primitive::AssertFail: {
            SmallVector<Value *> all = {linearBlock(), function.getArg(ThreadArgument)};
            append_range(all, operands);
            return callService(builder, offsetof(McServices, assert_fail), call.getType(), all);
        }
        case Primitive::Print:
            return callService(builder, offsetof(McServices, print), call.getType(), operands);
        case Primitive::Allocate:
            return callService(builder, offsetof(McServices, allocate), call.getType(), operands);
        case Primitive::Release:
            return callService(builder, offsetof(McServices, release), call.getType(), operands);
        case Primitive::Nanoseconds: {
            CallInst *time = callService(builder, offsetof(McServices, nanoseconds), call.getType(), {});
            time->addFnAttr(Attribute::get(call.getContext(), oncePerWarpAttribute));
            return time;
        }
        default:
            return nullptr;
        }
    }

    Value *fromLaunch(Type *type, size_t offset) {
        return loadField(builder, type, function.getArg(LaunchArgument), offset);
    }

    Value *gridSize(unsigned axis) { return readGridSize(builder, axis); }
    Value *blockSize(unsigned axis) { return readBlockSize(builder, blocks, axis); }

    Value *threadId(unsigned axis) {
        Value *index = function.getArg(ThreadArgument);
        if (blocks.kind == BlockClass::Kind::Line)
            return axis == 0 ? index : builder.getInt32(0);
        for (unsigned faster = 0; faster < axis; ++faster)
            index = builder.CreateUDiv(index, blockSize(faster));
        return axis == 2 ? index : builder.CreateURem(index, blockSize(axis));
    }

    Value *linearBlock() {
        const auto wide = [&](Value *value) { return builder.CreateZExt(value, builder.getInt64Ty()); };
        Value *index = wide(function.getArg(BlockZArgument));
        for (const unsigned axis : {1, 0})
            index = builder.CreateAdd(builder.CreateMul(index, wide(gridSize(axis))),
                                      wide(function.getArg(BlockXArgument + axis)));
        return index;
    }

    Function &function;
    BlockClass blocks;
    IRBuilder<> builder;
};

Function *addParameters(Function &old, unsigned threads) {
    LLVMContext &context = old.getContext();
    SmallVector<Type *> parameters(ThreadArgument, PointerType::getUnqual(context));
    parameters.resize(KernelArgumentCount, Type::getInt32Ty(context));
    Function *function = Function::Create(FunctionType::get(old.getReturnType(), parameters, false),
                                          Function::InternalLinkage, "thread", old.getParent());
    function->splice(function->end(), &old);
    old.eraseFromParent();

    function->addFnAttr(Attribute::NullPointerIsValid); // an access through null must fault, not vanish
    const ConstantRange indices(APInt(32, 0), APInt(32, threads));
    function->addParamAttr(ThreadArgument, Attribute::get(context, Attribute::Range, indices));
    return function;
}

} // namespace

void bindContext(Kernel &kernel) {
    kernel.function = addParameters(*kernel.function, mostThreads(kernel.variant.blocks));
    Binder binder(*kernel.function, kernel.variant.blocks);
    for (CallInst *call : instructionsOf<CallInst>(*kernel.function)) {
        const std::optional<Primitive> primitive = primitiveOf(call);
        if (primitive == Primitive::Exit) {
            replace(call->getNextNode(), IRBuilder<>(call).CreateRetVoid());
            call->eraseFromParent();
        } else if (primitive) {
            binder.bind(*call, *primitive);
        }
    }
}

} // namespace microcuda::codegen

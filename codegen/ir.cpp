#include "codegen/ir.h"

#include "codegen/kernel.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/ReplaceConstant.h>
#include <microcuda/kernel.h>

namespace microcuda::codegen {

CallInst *callService(IRBuilderBase &builder, size_t service, Type *result, ArrayRef<Value *> operands) {
    Function &function = *builder.GetInsertBlock()->getParent();
    SmallVector<Value *> arguments = {function.getArg(FrameArgument)};
    append_range(arguments, operands);
    const auto types = map_to_vector(arguments, [](Value *argument) { return argument->getType(); });
    Type *pointer = builder.getPtrTy();
    Value *table = loadField(builder, pointer, function.getArg(LaunchArgument), offsetof(McLaunch, services));
    Value *callee = loadField(builder, pointer, table, service);
    CallInst *call = builder.CreateCall(FunctionType::get(result, types, false), callee, arguments);
    call->setDoesNotThrow();
    return call;
}

void expandConstantExpressions(Function &function) {
    SetVector<Constant *> expressions;
    for (Instruction &instruction : instructions(function))
        for (Value *operand : instruction.operands())
            if (auto *expression = dyn_cast<ConstantExpr>(operand))
                expressions.insert(expression);
    for (size_t index = 0; index < expressions.size(); ++index)
        for (Value *operand : expressions[index]->operands())
            if (auto *expression = dyn_cast<ConstantExpr>(operand))
                expressions.insert(expression);
    convertUsersOfConstantsToInstructions(expressions.getArrayRef(), &function, false, /*IncludeSelf=*/true);
}

} // namespace microcuda::codegen

// Computes, beside each value that may be an address, its check::Origin.
//
// Running from one array into the next looks like any other access, unless one knows which array the address came
// from. That is not known until run time where a kernel swaps two buffers, takes its pointers from a table, or adds two
// 64-bit parameters. So the origin is a value too, and LLVM folds it where it can.
#pragma once

#include "codegen/check/catalogue.h"

#include <llvm/Analysis/InstSimplifyFolder.h>

namespace microcuda::codegen {

class Origins {
public:
    // Also removes the function's variable marks.
    Origins(Function &function, CatalogueBuilder &catalogue);

    Value *of(Value *value) const;

private:
    Value *derive(Instruction &value);
    Value *ofVariable(CallInst &mark);
    Value *ofFetched(Value *value);
    Value *ofConversion(AddrSpaceCastInst &conversion);
    Value *ofArithmetic(Instruction &value);
    Value *isNone(Value *origin) { return builder.CreateIsNull(origin); }

    CatalogueBuilder &catalogue;
    IRBuilder<InstSimplifyFolder> builder;
    Constant *none, *several;
    DenseMap<Value *, Value *> origins;
};

} // namespace microcuda::codegen

#include "ptx-frontend/lowering/system_calls.h"

#include "ptx-frontend/thread_ir.h"

#include <llvm/IR/IRBuilder.h>

#include <algorithm>
#include <array>

namespace microcuda::ptx {
namespace {

// Calls the primitive with the function's first `count` arguments, of which the 64-bit ones are pointers.
template <Primitive primitive, unsigned count>
void forward(llvm::Function &function) {
    llvm::IRBuilder<> builder(llvm::BasicBlock::Create(function.getContext(), "", &function));
    llvm::SmallVector<llvm::Value *> operands;
    for (llvm::Argument &argument : std::span(function.arg_begin(), count)) {
        const bool isPointer = argument.getType()->isIntegerTy(64) && primitive != Primitive::Allocate;
        operands.push_back(isPointer ? builder.CreateIntToPtr(&argument, builder.getPtrTy()) : &argument);
    }
    llvm::Value *result = callPrimitive(builder, primitive, operands);
    if (primitive == Primitive::AssertFail) {
        callPrimitive(builder, Primitive::Exit, {});
        builder.CreateUnreachable();
    } else if (function.getReturnType()->isVoidTy()) {
        builder.CreateRetVoid();
    } else {
        builder.CreateRet(builder.CreateBitOrPointerCast(result, function.getReturnType()));
    }
}

// A conditional handle is the address of its value.
void setConditional(llvm::Function &function) {
    llvm::IRBuilder<> builder(llvm::BasicBlock::Create(function.getContext(), "", &function));
    builder.CreateStore(function.getArg(1), builder.CreateIntToPtr(function.getArg(0), builder.getPtrTy()));
    builder.CreateRetVoid();
}

struct Entry {
    std::string_view name;
    std::string_view signature; // the bytes of each result, a colon, and the bytes of each parameter
    SystemCall define;
};

constexpr auto entries = std::to_array<Entry>({
    {"vprintf", "4:88", forward<Primitive::Print, 2>},
    {"malloc", "8:8", forward<Primitive::Allocate, 1>},
    {"free", ":8", forward<Primitive::Release, 1>},
    {"__assertfail", ":88488", forward<Primitive::AssertFail, 4>}, // the last is sizeof(char)
    {"cudaGraphSetConditional", ":84", setConditional},
});

std::string spell(std::span<const Variable> formals) {
    std::string text;
    for (const Variable &formal : formals)
        text += formal.bits() == formal.type.bits && formal.size > 1 ? std::to_string(formal.size) : "?";
    return text;
}

} // namespace

SystemCall systemCallFor(const Function &function) {
    const auto *entry = std::ranges::find(entries, function.name, &Entry::name);
    if (entry == entries.end() || entry->signature != spell(function.results) + ':' + spell(function.parameters))
        return nullptr;
    return entry->define;
}

} // namespace microcuda::ptx

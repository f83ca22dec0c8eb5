// What the checker needs to know and per-thread IR otherwise loses. Only a module from lowerMarkedKernel has these
// marks, and in it the loads that carry a statement are volatile, so that they outlive their uses.
#pragma once

#include "ptx-frontend/frontend.h"

namespace microcuda::ptx {

constexpr const char *markedModuleFlag = "check.marked";

// i64 (i64 address, i64 start, i64 bytes): gives `address`, which is that of a variable. `start` is the same as
// accesses will see it, which differs for the constant space. `bytes` is 0 for dynamic shared memory. Metadata of the
// same name has the state space and the variable's name.
constexpr const char *variableMark = "check.variable";

// void (): these stand around each call, and so survive its inlining. The first carries the call's statement.
constexpr const char *enterMark = "check.enter", *leaveMark = "check.leave";

// distinct !{i32 Traits, !"FILE", i32 LINE, ...}, on the accesses, fences and meetings that one PTX instruction makes.
// The first place is its own, and each further one the call that the one before was inlined into.
constexpr const char *statementMetadata = "check.statement";

enum Traits : uint8_t {
    IsAtomic = 1, // as the memory model has it, so not merely volatile
    Acquires = 2,
    Releases = 4,
    MayDiverge = 8,   // a barrier without .aligned
    IsPiecemeal = 16, // neighbouring accesses are no vector, and need only their own alignment
};

std::unique_ptr<llvm::Module> lowerMarkedKernel(const Program &program, std::string_view kernel,
                                                llvm::LLVMContext &context);

} // namespace microcuda::ptx

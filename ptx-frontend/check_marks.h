// What the checker needs to know and per-thread IR otherwise loses.
#pragma once

#include "ptx-frontend/frontend.h"

namespace microcuda::ptx {

// i64 (i64 address, i1 isShared, i64 offset, i64 bytes): gives `address`, which is that of a shared or module variable.
// `offset` is its place in the window or the module's data, and `bytes` is 0 if no declaration gives them.
constexpr const char *variableMark = "check.variable";

// !{!"TEXT"}: on a variableMark, the variable's name; on an access or a barrier, one of the words below.
constexpr const char *detailMetadata = "mc.detail";
constexpr const char *volatileDetail = "volatile", *mbarrierDetail = "mbarrier", *unalignedDetail = "unaligned";

// lowerKernel, with those marks.
std::unique_ptr<llvm::Module> lowerMarkedKernel(const Program &program, std::string_view kernel,
                                                llvm::LLVMContext &context);

} // namespace microcuda::ptx

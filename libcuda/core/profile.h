// Refusals whose result code a pack's API profile may change.
#pragma once

#include "libcuda/core/cuda_api.h"
#include "libcuda/loader/loader.h"

namespace microcuda {

// `usual` is the answer of NVIDIA's driver, which may be success.
inline void rejectUnlessProfileAllows(Refusal refusal, CUresult usual) {
    const auto code = static_cast<CUresult>(loader::apiProfile().codeFor(refusal, usual));
    require(code == CUDA_SUCCESS, code);
}

} // namespace microcuda

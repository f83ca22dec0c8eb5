// The runtime's many ways to describe a copy, reduced to the driver's most general one. Calls and graph nodes share
// them.
#pragma once

#include "libcudart/runtime.h"

namespace microcuda::runtime {

// One end of a copy: an array, or pitched memory.
struct CopyEnd {
    cudaArray_const_t array = nullptr;
    cudaPitchedPtr memory{};
    cudaPos position{}; // x counts bytes

    static CopyEnd pitched(const void *pointer, size_t pitch) {
        return {.memory = {const_cast<void *>(pointer), pitch}};
    }
    static CopyEnd inArray(cudaArray_const_t array, size_t x, size_t y);
};

// The extent's width counts bytes.
CUDA_MEMCPY3D describeCopy(const CopyEnd &to, const CopyEnd &from, cudaExtent extent, cudaMemcpyKind kind);
CUDA_MEMCPY3D describeCopy(const cudaMemcpy3DParms &copy);
cudaMemcpy3DParms toRuntime(const CUDA_MEMCPY3D &copy);

struct LinearCopy {
    void *to;
    const void *from;
    size_t size;
    cudaMemcpyKind kind;

    static LinearCopy toSymbol(const void *symbol, const void *from, size_t size, size_t offset, cudaMemcpyKind kind);
    static LinearCopy fromSymbol(void *to, const void *symbol, size_t size, size_t offset, cudaMemcpyKind kind);
};

CUDA_MEMCPY3D describeCopy(const LinearCopy &copy);

} // namespace microcuda::runtime

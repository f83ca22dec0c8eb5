// What the test programs share: checks that end the process, and the kernels of kernels.ptx.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <source_location>

inline void expect(bool condition, std::source_location where = std::source_location::current()) {
    if (condition)
        return;
    std::fprintf(stderr, "%s:%u: expectation failed\n", where.file_name(), where.line());
    std::_Exit(1);
}

inline void ok(CUresult result, std::source_location where = std::source_location::current()) {
    if (result != CUDA_SUCCESS)
        std::fprintf(stderr, "the call returned %d\n", result);
    expect(result == CUDA_SUCCESS, where);
}

inline void enterPrimaryContext() {
    CUcontext context = nullptr;
    ok(cuInit(0));
    ok(cuDevicePrimaryCtxRetain(&context, 0));
    ok(cuCtxSetCurrent(context));
}

struct Kernels {
    explicit Kernels(const char *file = KERNELS) { ok(cuModuleLoad(&module, file)); }

    void launch(const char *name, CUdeviceptr out, unsigned value, CUstream stream = nullptr, unsigned blocks = 1,
                unsigned threads = 1) const {
        CUfunction function = nullptr;
        std::array<void *, 2> arguments = {&out, &value};
        ok(cuModuleGetFunction(&function, module, name));
        ok(cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments.data(), nullptr));
    }

    CUmodule module = nullptr;
};

inline CUdeviceptr newWord() {
    CUdeviceptr word = 0;
    ok(cuMemAlloc(&word, sizeof(unsigned)));
    return word;
}

inline unsigned readWord(CUdeviceptr word, CUstream stream = nullptr) {
    unsigned value = 0;
    ok(cuMemcpyDtoHAsync(&value, word, sizeof value, stream));
    return value;
}

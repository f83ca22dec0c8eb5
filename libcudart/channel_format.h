// The runtime describes a texel by the width of each channel; the driver, by a format and a channel count.
#pragma once

#include "libcudart/runtime.h"

namespace microcuda::runtime {

struct TexelFormat {
    CUarray_format format;
    unsigned channels;
};

TexelFormat toDriver(const cudaChannelFormatDesc &description);
cudaChannelFormatDesc toRuntime(TexelFormat texel);

CUDA_ARRAY3D_DESCRIPTOR describe(CUarray array);
TexelFormat formatOf(CUarray array);

// The bytes that one step of a position or an extent covers.
size_t elementSize(CUarray array);

} // namespace microcuda::runtime

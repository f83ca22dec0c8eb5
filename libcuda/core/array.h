// CUDA arrays and mipmapped arrays. Their texels are rows in ordinary device memory.
#pragma once

#include "libcuda/core/memory.h"
#include "libcuda/core/object.h"
#include "libcuda/sampling/sampler.h"

#include <vector>

namespace microcuda {

// Rejects what is no format at all, and fails for a format that we lack.
sampling::TexelFormat checkedFormat(CUarray_format format, unsigned channels);

class Array final : public ObjectOf<Array, CUarray> {
public:
    enum class Role : uint8_t { Whole, MipmapLevel };

    Array(Context &context, const CUDA_ARRAY3D_DESCRIPTOR &descriptor, Role role = Role::Whole);

    sampling::Shape shape() const;
    bool isLayered() const { return (descriptor.Flags & CUDA_ARRAY3D_LAYERED) != 0; }

    const CUDA_ARRAY3D_DESCRIPTOR descriptor;
    const Role role;
    const unsigned texelBytes;
    sampling::Image image;

private:
    DeviceMemory memory;
};

class MipmappedArray final : public ObjectOf<MipmappedArray, CUmipmappedArray> {
public:
    // Has at least one level, and no more than it takes to reach a single texel.
    MipmappedArray(Context &context, const CUDA_ARRAY3D_DESCRIPTOR &descriptor, unsigned levelCount);

    std::vector<std::shared_ptr<Array>> levels;

private:
    void onRetire() override;
};

} // namespace microcuda

// One table of texel formats, read in both directions.
#include "libcudart/channel_format.h"

#include <algorithm>
#include <climits>
#include <iterator>
#include <tuple>

namespace microcuda::runtime {
namespace {

struct Format {
    CUarray_format format;
    cudaChannelFormatKind kind;
    int bits;
    unsigned channels; // 0 if the format takes 1, 2 or 4
};

constexpr Format formats[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, cudaChannelFormatKindUnsigned, 8, 0},
    {CU_AD_FORMAT_UNSIGNED_INT16, cudaChannelFormatKindUnsigned, 16, 0},
    {CU_AD_FORMAT_UNSIGNED_INT32, cudaChannelFormatKindUnsigned, 32, 0},
    {CU_AD_FORMAT_SIGNED_INT8, cudaChannelFormatKindSigned, 8, 0},
    {CU_AD_FORMAT_SIGNED_INT16, cudaChannelFormatKindSigned, 16, 0},
    {CU_AD_FORMAT_SIGNED_INT32, cudaChannelFormatKindSigned, 32, 0},
    {CU_AD_FORMAT_HALF, cudaChannelFormatKindFloat, 16, 0},
    {CU_AD_FORMAT_FLOAT, cudaChannelFormatKindFloat, 32, 0},
    {CU_AD_FORMAT_NV12, cudaChannelFormatKindNV12, 8, 3},
    {CU_AD_FORMAT_UNORM_INT8X1, cudaChannelFormatKindUnsignedNormalized8X1, 8, 1},
    {CU_AD_FORMAT_UNORM_INT8X2, cudaChannelFormatKindUnsignedNormalized8X2, 8, 2},
    {CU_AD_FORMAT_UNORM_INT8X4, cudaChannelFormatKindUnsignedNormalized8X4, 8, 4},
    {CU_AD_FORMAT_UNORM_INT16X1, cudaChannelFormatKindUnsignedNormalized16X1, 16, 1},
    {CU_AD_FORMAT_UNORM_INT16X2, cudaChannelFormatKindUnsignedNormalized16X2, 16, 2},
    {CU_AD_FORMAT_UNORM_INT16X4, cudaChannelFormatKindUnsignedNormalized16X4, 16, 4},
    {CU_AD_FORMAT_SNORM_INT8X1, cudaChannelFormatKindSignedNormalized8X1, 8, 1},
    {CU_AD_FORMAT_SNORM_INT8X2, cudaChannelFormatKindSignedNormalized8X2, 8, 2},
    {CU_AD_FORMAT_SNORM_INT8X4, cudaChannelFormatKindSignedNormalized8X4, 8, 4},
    {CU_AD_FORMAT_SNORM_INT16X1, cudaChannelFormatKindSignedNormalized16X1, 16, 1},
    {CU_AD_FORMAT_SNORM_INT16X2, cudaChannelFormatKindSignedNormalized16X2, 16, 2},
    {CU_AD_FORMAT_SNORM_INT16X4, cudaChannelFormatKindSignedNormalized16X4, 16, 4},
    {CU_AD_FORMAT_BC1_UNORM, cudaChannelFormatKindUnsignedBlockCompressed1, 8, 4},
    {CU_AD_FORMAT_BC1_UNORM_SRGB, cudaChannelFormatKindUnsignedBlockCompressed1SRGB, 8, 4},
    {CU_AD_FORMAT_BC2_UNORM, cudaChannelFormatKindUnsignedBlockCompressed2, 8, 4},
    {CU_AD_FORMAT_BC2_UNORM_SRGB, cudaChannelFormatKindUnsignedBlockCompressed2SRGB, 8, 4},
    {CU_AD_FORMAT_BC3_UNORM, cudaChannelFormatKindUnsignedBlockCompressed3, 8, 4},
    {CU_AD_FORMAT_BC3_UNORM_SRGB, cudaChannelFormatKindUnsignedBlockCompressed3SRGB, 8, 4},
    {CU_AD_FORMAT_BC7_UNORM, cudaChannelFormatKindUnsignedBlockCompressed7, 8, 4},
    {CU_AD_FORMAT_BC7_UNORM_SRGB, cudaChannelFormatKindUnsignedBlockCompressed7SRGB, 8, 4},
    {CU_AD_FORMAT_BC4_UNORM, cudaChannelFormatKindUnsignedBlockCompressed4, 8, 1},
    {CU_AD_FORMAT_BC4_SNORM, cudaChannelFormatKindSignedBlockCompressed4, 8, 1},
    {CU_AD_FORMAT_BC5_UNORM, cudaChannelFormatKindUnsignedBlockCompressed5, 8, 2},
    {CU_AD_FORMAT_BC5_SNORM, cudaChannelFormatKindSignedBlockCompressed5, 8, 2},
    {CU_AD_FORMAT_BC6H_UF16, cudaChannelFormatKindUnsignedBlockCompressed6H, 16, 3},
    {CU_AD_FORMAT_BC6H_SF16, cudaChannelFormatKindSignedBlockCompressed6H, 16, 3},
    {CU_AD_FORMAT_UNORM_INT_101010_2, cudaChannelFormatKindUnsignedNormalized1010102, 10, 4},
};

cudaChannelFormatDesc describe(const Format &format, unsigned channels) {
    const auto bits = [&](unsigned channel) { return channel < channels ? format.bits : 0; };
    const int alphaBits = format.format == CU_AD_FORMAT_UNORM_INT_101010_2 ? 2 : bits(3);
    return {bits(0), bits(1), bits(2), alphaBits, format.kind};
}

auto fields(const cudaChannelFormatDesc &of) { return std::tuple(of.x, of.y, of.z, of.w, of.f); }

} // namespace

TexelFormat toDriver(const cudaChannelFormatDesc &description) {
    const unsigned channels = description.w ? 4 : description.z ? 3 : description.y ? 2 : 1;
    const auto *match = std::ranges::find_if(formats, [&](const Format &format) {
        return (format.channels ? channels == format.channels : channels != 3) &&
               fields(describe(format, channels)) == fields(description);
    });
    require(match != std::end(formats), cudaErrorInvalidChannelDescriptor);
    return {match->format, channels};
}

cudaChannelFormatDesc toRuntime(TexelFormat texel) {
    const auto *match = std::ranges::find(formats, texel.format, &Format::format);
    require(match != std::end(formats), cudaErrorInvalidChannelDescriptor);
    return describe(*match, texel.channels);
}

CUDA_ARRAY3D_DESCRIPTOR describe(CUarray array) {
    CUDA_ARRAY3D_DESCRIPTOR descriptor{}; // NOLINT(bugprone-invalid-enum-default-initialization)
    check(cuArray3DGetDescriptor(&descriptor, array));
    return descriptor;
}

TexelFormat formatOf(CUarray array) {
    const CUDA_ARRAY3D_DESCRIPTOR descriptor = describe(array);
    return {descriptor.Format, descriptor.NumChannels};
}

size_t elementSize(CUarray array) {
    const cudaChannelFormatDesc bits = toRuntime(formatOf(array));
    return (bits.x + bits.y + bits.z + bits.w) / CHAR_BIT;
}

extern "C" cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind f) {
    return {x, y, z, w, f};
}

} // namespace microcuda::runtime

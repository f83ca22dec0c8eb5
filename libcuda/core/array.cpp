#include "libcuda/core/array.h"

#include "libcuda/core/device.h"
#include "libcuda/core/transfer.h"
#include "support/error.h"

#include <algorithm>
#include <bit>

namespace microcuda {
namespace {

using sampling::Shape;

constexpr unsigned layered = CUDA_ARRAY3D_LAYERED, surface = CUDA_ARRAY3D_SURFACE_LDST,
                   gather = CUDA_ARRAY3D_TEXTURE_GATHER;

// The attributes that bound the sides of arrays of one shape that have the given flags.
struct Limits {
    Shape shape;
    unsigned flags;
    std::optional<CUdevice_attribute> width, height, depth;
};

#define MOST(name) CU_DEVICE_ATTRIBUTE_MAXIMUM_##name
constexpr unsigned mipmapped = 1U << 31; // no flag of the API

constexpr Limits limits[] = {
    {Shape::Line, 0, MOST(TEXTURE1D_WIDTH)},
    {Shape::Line, surface, MOST(SURFACE1D_WIDTH)},
    {Shape::Line, mipmapped, MOST(TEXTURE1D_MIPMAPPED_WIDTH)},
    {Shape::Line, layered, MOST(TEXTURE1D_LAYERED_WIDTH), {}, MOST(TEXTURE1D_LAYERED_LAYERS)},
    {Shape::Plane, 0, MOST(TEXTURE2D_WIDTH), MOST(TEXTURE2D_HEIGHT)},
    {Shape::Plane, gather, MOST(TEXTURE2D_GATHER_WIDTH), MOST(TEXTURE2D_GATHER_HEIGHT)},
    {Shape::Plane, mipmapped, MOST(TEXTURE2D_MIPMAPPED_WIDTH), MOST(TEXTURE2D_MIPMAPPED_HEIGHT)},
    {Shape::Plane, layered, MOST(TEXTURE2D_LAYERED_WIDTH), MOST(TEXTURE2D_LAYERED_HEIGHT),
     MOST(TEXTURE2D_LAYERED_LAYERS)},
    {Shape::Volume, surface, MOST(SURFACE3D_WIDTH), MOST(SURFACE3D_HEIGHT), MOST(SURFACE3D_DEPTH)},
    {Shape::Cube, 0, MOST(TEXTURECUBEMAP_WIDTH), {}, MOST(TEXTURECUBEMAP_LAYERED_LAYERS)},
};

// A volume must be within one of these.
constexpr Limits volumeLimits[] = {
    {Shape::Volume, 0, MOST(TEXTURE3D_WIDTH), MOST(TEXTURE3D_HEIGHT), MOST(TEXTURE3D_DEPTH)},
    {Shape::Volume, 0, MOST(TEXTURE3D_WIDTH_ALTERNATE), MOST(TEXTURE3D_HEIGHT_ALTERNATE),
     MOST(TEXTURE3D_DEPTH_ALTERNATE)},
};
#undef MOST

Shape shapeOf(const CUDA_ARRAY3D_DESCRIPTOR &array) {
    if (array.Flags & CUDA_ARRAY3D_CUBEMAP)
        return Shape::Cube;
    if (array.Height == 0)
        return Shape::Line;
    return array.Depth == 0 || array.Flags & layered ? Shape::Plane : Shape::Volume;
}

void checkSides(const CUDA_ARRAY3D_DESCRIPTOR &array, unsigned flags) {
    const auto within = [&](const Limits &most) {
        const auto fits = [](size_t side, std::optional<CUdevice_attribute> limit) {
            return !limit || std::cmp_less_equal(side, device::attribute(*limit));
        };
        return fits(array.Width, most.width) && fits(array.Height, most.height) && fits(array.Depth, most.depth);
    };
    const Shape shape = shapeOf(array);
    for (const Limits &most : limits)
        require(most.shape != shape || (flags & most.flags) != most.flags || within(most));
    require(shape != Shape::Volume || std::ranges::any_of(volumeLimits, within));
}

CUDA_ARRAY3D_DESCRIPTOR checked(const CUDA_ARRAY3D_DESCRIPTOR &array, Array::Role role) {
    if (array.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        fail(ErrorCode::NotSupported, "sparse arrays and deferred mapping are not supported; use an ordinary array");
    requireFlags(array.Flags, layered | surface | gather | CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_VIDEO_ENCODE_DECODE);
    const Shape shape = shapeOf(array);
    require(array.Width != 0);
    if (array.Flags & layered)
        require(array.Depth != 0);
    else
        require(array.Depth == (shape == Shape::Cube ? 6 : 0) || shape == Shape::Volume);
    require(shape != Shape::Cube || (array.Width == array.Height && array.Depth % 6 == 0));
    require(!(array.Flags & gather) || (shape == Shape::Plane && array.Depth == 0));
    checkSides(array, array.Flags | (role == Array::Role::MipmapLevel ? mipmapped : 0));
    return array;
}

sampling::Image layOut(const CUDA_ARRAY3D_DESCRIPTOR &array, unsigned texelBytes) {
    size_t pitch = cpu::roundUp(array.Width * texelBytes, 16);
    // Rows a large power of two apart would compete for the same few sets of the cache.
    if (pitch % 1024 == 0 && array.Height > 1)
        pitch += 64;
    const auto side = [](size_t length) { return static_cast<uint32_t>(std::max<size_t>(length, 1)); };
    return {nullptr, pitch, side(array.Width), side(array.Height), side(array.Depth)};
}

bool isCompressedOrYuv(unsigned format) {
    return (format >= CU_AD_FORMAT_BC1_UNORM && format <= CU_AD_FORMAT_P010) ||
           (format >= CU_AD_FORMAT_P016 && format <= CU_AD_FORMAT_Y410) ||
           (format >= CU_AD_FORMAT_NV12 && format <= CU_AD_FORMAT_YUV444_16bit_SemiPlanar);
}

} // namespace

sampling::TexelFormat checkedFormat(CUarray_format format, unsigned channels) {
    if (isCompressedOrYuv(format))
        fail(ErrorCode::NotSupported,
             "array format {:#x} is block-compressed or YUV, which is not supported; use an integer or float format",
             static_cast<unsigned>(format));
    const auto found = sampling::texelFormat(format, channels);
    require(found);
    return *found;
}

Array::Array(Context &context, const CUDA_ARRAY3D_DESCRIPTOR &descriptor, Role role)
    : ObjectOf(&context), descriptor(checked(descriptor, role)), role(role),
      texelBytes(checkedFormat(descriptor.Format, descriptor.NumChannels).bytes()),
      image(layOut(descriptor, texelBytes)), memory(image.pitch * image.height * image.slices) {
    image.texels = reinterpret_cast<uint8_t *>(memory.data());
}

Shape Array::shape() const { return shapeOf(descriptor); }

MipmappedArray::MipmappedArray(Context &context, const CUDA_ARRAY3D_DESCRIPTOR &descriptor, unsigned levelCount)
    : ObjectOf(&context) {
    const bool isVolume = shapeOf(descriptor) == Shape::Volume;
    const size_t longest = std::max({descriptor.Width, descriptor.Height, isVolume ? descriptor.Depth : 0});
    const auto halve = [](size_t &side) { side = side > 1 ? side / 2 : side; };
    CUDA_ARRAY3D_DESCRIPTOR level = descriptor;
    try {
        do {
            levels.push_back(Array::create(context, level, Array::Role::MipmapLevel));
            halve(level.Width);
            halve(level.Height);
            if (isVolume)
                halve(level.Depth);
        } while (levels.size() < std::min<size_t>(levelCount, std::bit_width(longest)));
    } catch (...) {
        MipmappedArray::onRetire();
        throw;
    }
}

void MipmappedArray::onRetire() {
    for (const std::shared_ptr<Array> &level : levels)
        level->retire();
}

ArrayWindow arrayWindow(CUarray handle) {
    const std::shared_ptr<Array> array = Array::get(handle, CUDA_ERROR_INVALID_VALUE);
    const sampling::Image &image = array->image;
    return {.region = {reinterpret_cast<std::byte *>(image.texels), image.pitch, image.pitch * image.height, array},
            .extent = {size_t{image.width} * array->texelBytes, image.height, image.slices},
            .elementBytes = array->texelBytes};
}

} // namespace microcuda

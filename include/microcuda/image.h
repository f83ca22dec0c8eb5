/* The kernel ABI of textures and surfaces: how generated code describes an instruction to McServices::image, and
 * what a surface object points to. Like kernel.h, this file only grows. */
#ifndef MICROCUDA_IMAGE_H
#define MICROCUDA_IMAGE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each takes the operand rows shown, after the coordinates, and fills up to four rows of results. Bytes are packed
 * into words with the first lowest, and unused bits of a result are undefined. */
typedef enum McImageAction {
    McImageSample = 0,         /* tex: offsets */
    McImageSampleLevel = 1,    /* tex.level: the level, offsets */
    McImageSampleGradient = 2, /* tex.grad: dPdx, dPdy, offsets */
    McImageGather = 3,         /* tld4: offsets. `detail` is the channel */
    McImageQueryTexture = 4,   /* txq: no coordinates, the level. `detail` is an McImageQuery */
    McImageQuerySurface = 5,   /* suq: no coordinates. `detail` is an McImageQuery */
    McImageLoad = 6,           /* suld.b. `detail` is the size in bytes */
    McImageStore = 7,          /* sust.b: the words. `detail` is the size in bytes */
    McImageStoreFormatted = 8, /* sust.p: four channels */
    McImageReduce = 9,         /* sured: one word, or two with McImageWide. `detail` is an McImageReduction */
} McImageAction;

/* The low two bits count the coordinates, and the rows of each gradient and of the offsets. A layered geometry has
 * one more coordinate, the layer, which comes first. */
typedef enum McImageGeometry {
    McImage1D = 1,
    McImage2D = 2,
    McImage3D = 3,
    McImageCube = 3 | 4,
    McImageAxes = 3,
    McImageLayered = 8,
} McImageGeometry;

typedef enum McImageFlags {
    /* Textures. */
    McImageIntegerCoordinates = 1, /* and level */
    McImageOffsets = 2,            /* the rows of offsets are present */
    McImageHalfResults = 4,        /* each result is a half */
    /* Surfaces. With neither of the first two, an access out of range faults. */
    McImageClamp = 1,
    McImageZero = 2,
    McImageWide = 4,       /* a reduction of 64 bits */
    McImageSigned = 8,     /* ... of signed numbers */
    McImageFormatted = 16, /* sured.p: x counts operands, not bytes, and the format says whether they are signed */
} McImageFlags;

typedef enum McImageReduction { McImageAdd, McImageMin, McImageMax, McImageAnd, McImageOr } McImageReduction;

typedef enum McImageQuery {
    McImageWidth,
    McImageHeight,
    McImageDepth,
    McImageExists, /* istypep: 1 if the handle is of the kind that the action asks about, and else 0 */
    McImageDataType,
    McImageChannelOrder,
    McImageArraySize,
    McImageMemoryLayout,
    McImageNormalizedCoordinates,
    McImageLevelCount,
    McImageSampleCount,
    McImageFilterMode,
    McImageAddressMode0,
    McImageAddressMode1,
    McImageAddressMode2,
} McImageQuery;

/* The bytes of the service's `operation`, lowest first. */
typedef struct McImageOperation {
    uint8_t action, geometry, detail, flags;
} McImageOperation;

/* A texture or surface object is 0, which reads as zeros, or the address of a structure that starts with one of
 * these. The rest of a texture is the driver's own. */
enum { McTextureTag = 0x7865744d, McSurfaceTag = 0x7275734d };

/* A surface object is the device address of one of these. Texel (x, y) of a plane, layer or face z is at
 * texels + (z * max(height, 1) + y) * pitch + x * texel_bytes. */
typedef struct McSurface {
    uint32_t tag;
    uint32_t texel_bytes;
    uint8_t *texels;
    uint64_t pitch;
    uint32_t width, height, depth, flags; /* those of the array's CUDA_ARRAY3D_DESCRIPTOR */
    uint8_t reserved[40];                 /* zero */
    uint32_t format;                      /* CUarray_format */
    uint32_t channels;
    uint8_t more_reserved[8]; /* zero */
} McSurface;

#ifdef __cplusplus
}
#endif

#endif

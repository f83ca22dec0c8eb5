"""What arrays accept and refuse: formats, flags, extents, the rarer getters, and the bounds of copies."""

from harness import *

LAYERED, SURFACE, CUBE, GATHER = ARRAY3D_LAYERED, ARRAY3D_SURFACE_LDST, ARRAY3D_CUBEMAP, ARRAY3D_TEXTURE_GATHER
BYTES = {"format": "UNSIGNED_INT8"}


@case
def channel_counts_of_normalised_formats():
    return {
        format: [cu.Array3DCreate(OUT, Array3D(8, 8, 0, format, channels, 0)).name for channels in range(5)]
        for format in (0x50, 0xC0, 0xC1, 0xC2, 0xC4, 0xCB)
    }


@case
def flags_by_shape():
    return {
        flags: [try_array(*extent, flags=flags).name for extent in ((8, 0, 0), (8, 0, 6), (8, 8, 0), (8, 8, 6))]
        for flags in (*range(16), 0x10, 0x20, 0x100, 0x200)
    }


@case
def layered_cubemap():
    return {depth: try_array(8, 8, depth, flags=CUBE | LAYERED) for depth in (0, 5, 6, 12, 13)}


@case
def limits():
    def around(name, extent, flags=0):
        limit = attribute("MAXIMUM_" + name)
        return [try_array(*extent(limit + extra), flags=flags, **BYTES).name for extra in (0, 1)]

    return [
        around("TEXTURE1D_WIDTH", lambda n: (n,)),
        around("TEXTURE2D_HEIGHT", lambda n: (1, n)),
        around("TEXTURE3D_WIDTH", lambda n: (n, 1, 1)),
        around("TEXTURE3D_DEPTH", lambda n: (1, 1, n)),
        around("TEXTURE3D_DEPTH_ALTERNATE", lambda n: (1, 1, n)),
        around("TEXTURE1D_LAYERED_WIDTH", lambda n: (n, 0, 1), LAYERED),
        around("TEXTURE1D_LAYERED_LAYERS", lambda n: (1, 0, n), LAYERED),
        around("TEXTURE2D_LAYERED_HEIGHT", lambda n: (1, n, 1), LAYERED),
        around("TEXTURE2D_LAYERED_LAYERS", lambda n: (1, 1, n), LAYERED),
        around("TEXTURE2D_GATHER_WIDTH", lambda n: (n, 1), GATHER),
        around("SURFACE1D_WIDTH", lambda n: (n,), SURFACE),
        around("SURFACE2D_WIDTH", lambda n: (n, 1), SURFACE),
        around("SURFACE3D_DEPTH", lambda n: (1, 1, n), SURFACE),
        [try_array(1, 1, 6 * cubes, flags=CUBE | LAYERED).name for cubes in (341, 342, 2046, 2047)],
    ]


@case
def mipmap_limits():
    def around(name, extent):
        limit = attribute("MAXIMUM_" + name)
        return [cu.MipmappedArrayCreate(OUT, array_descriptor(*extent(limit + n), **BYTES), 2).name for n in (0, 1)]

    return [around("TEXTURE1D_MIPMAPPED_WIDTH", lambda n: (n,)), around("TEXTURE2D_MIPMAPPED_WIDTH", lambda n: (n, 1))]


@case
def mipmap_shapes():
    def levels(count, *extent, flags=0):
        made = cu.MipmappedArrayCreate(OUT, array_descriptor(*extent, flags=flags), count)
        if made.code:
            return made
        found = [cu.MipmappedArrayGetLevel(OUT, made.out, level) for level in range(8)]
        return [list(plain(descriptor_of(level.out)).values()) for level in found if not level.code]

    return [
        levels(0, 8, 8),
        levels(9, 5),
        levels(9, 2, 3, 9),
        levels(9, 4, 2, 40, flags=LAYERED),
        levels(9, 2, 2, 6, flags=CUBE | SURFACE),
        levels(2, 4, 4, flags=GATHER),
    ]


@case
def level_handles():
    mipmap = new_mipmap(2, 8, 8)
    level = ok.MipmappedArrayGetLevel(OUT, mipmap, 1)
    return [level == ok.MipmappedArrayGetLevel(OUT, mipmap, 1), cu.ArrayDestroy(level)]


@case
def null_arguments():
    array, mipmap = new_array(8), new_mipmap(2, 8)
    return [
        cu.ArrayCreate(None, Array2D(8, 8, AD_FORMAT_FLOAT, 1)),
        cu.ArrayCreate(OUT, None),
        cu.ArrayGetDescriptor(None, array),
        cu.ArrayGetDescriptor(Array2D(), None),
        cu.Array3DGetDescriptor(None, array),
        cu.Array3DGetDescriptor(Array3D(), None),
        cu.MipmappedArrayCreate(None, array_descriptor(8), 1),
        cu.MipmappedArrayCreate(OUT, None, 1),
        cu.MipmappedArrayGetLevel(None, mipmap, 0),
        cu.MipmappedArrayGetLevel(OUT, None, 0),
        cu.MipmappedArrayDestroy(None),
    ]


@case
def getters_of_special_arrays():
    array, mipmap, out = new_array(8, 8), new_mipmap(2, 8, 8), text_buffer(256)
    return [
        [cu.ArrayGetPlane(OUT, handle, 0), cu.ArrayGetSparseProperties(out, handle)] for handle in (array, None)
    ] + [
        [cu.ArrayGetMemoryRequirements(out, handle, 0) for handle in (array, None)],
        [cu.MipmappedArrayGetSparseProperties(out, handle) for handle in (mipmap, None)],
        [cu.MipmappedArrayGetMemoryRequirements(out, handle, 0) for handle in (mipmap, None)],
    ]


@no_context
def without_a_context():
    return [try_array(8), cu.MipmappedArrayCreate(OUT, array_descriptor(8), 1), cu.TexObjectDestroy(0)]


@case
def linear_copies_on_other_shapes():
    def attempt(*extent):
        array, host = new_array(*extent, **BYTES), pageable()
        return [
            [cu.MemcpyHtoA(array, offset, ramp(size), size).name, cu.MemcpyAtoH(host, array, offset, size).name]
            for offset, size in ((0, 8), (0, 16), (8, 4), (6, 4), (0, 33))
        ]

    return [attempt(8, 4), attempt(8, 2, 2)]


@case
def linear_copy_errors():
    array, other, pointer, host = new_array(16), new_array(64, **BYTES), alloc(32), pageable()
    return [
        [cu.MemcpyHtoA(array, offset, host, size).name for offset, size in ((2, 4), (4, 2), (64, 0), (68, 0))],
        [cu.MemcpyAtoD(pointer, array, offset, size).name for offset, size in ((2, 4), (4, 2), (0, 32))],
        [cu.MemcpyHtoA(None, 0, host, size).name for size in (0, 4)],
        cu.MemcpyHtoA(array, 0, None, 4),
        cu.MemcpyAtoH(None, array, 0, 4),
        cu.MemcpyDtoA(array, 0, None, 4),
        cu.MemcpyAtoA(array, 0, other, 0, 16),
        cu.MemcpyAtoA(array, 0, None, 0, 16),
        cu.MemcpyHtoAAsync(array, 0, pinned(), 16, None),
        cu.MemcpyAtoHAsync(pinned(), array, 60, 8, None),
    ]


@case
def box_copy_errors():
    array, host = ("array", new_array(8, 8)), ("host", pageable())
    return [
        cu.Memcpy2D(copy2d(array, host, 6, 2, srcPitch=32)),
        cu.Memcpy2D(copy2d(array, host, 8, 2, srcPitch=32, dstX=2)),
        cu.Memcpy2D(copy2d(("array", 0), host, 8, 2, srcPitch=32)),
        cu.Memcpy2D(copy2d(array, ("array", new_array(32, 8, **BYTES)), 8, 2)),
        cu.Memcpy2D(copy2d(("array", new_array(8)), host, 8, 2, srcPitch=32)),
        cu.Memcpy2D(copy2d(("array", new_array(8, 8, 2)), host, 8, 2, srcPitch=32)),
        cu.Memcpy3D(copy3d(array, host, 6, srcPitch=32, srcHeight=1)),
        cu.Memcpy3D(copy3d(array, host, 8, srcPitch=32, srcHeight=1, dstX=2)),
        cu.Memcpy3D(copy3d(array, host, 8, srcPitch=32, srcHeight=1, dstLOD=1)),
        cu.Memcpy3D(copy3d(array, host, 8, srcPitch=32, srcHeight=1, dstZ=1)),
        cu.Memcpy3D(copy3d(("array", 0), host, 8, srcPitch=32, srcHeight=1)),
        cu.Memcpy3D(copy3d(array, ("array", new_array(32, 8, **BYTES)), 8)),
    ]

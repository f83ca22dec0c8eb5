"""What texture and surface objects accept, refuse and give back."""

from harness import *

LAYERED, CUBE = ARRAY3D_LAYERED, ARRAY3D_CUBEMAP


def mipmap_resource(*shape, **options):
    return Resource(RESOURCE_TYPE_MIPMAPPED_ARRAY, new_mipmap(*shape, **options))


def resources():
    pointer = alloc(4096)
    return [
        array_resource(new_array(8, 8)),
        mipmap_resource(3, 8, 8),
        linear_resource(pointer, 64),
        pitched_resource(pointer, 4, 4, 64),
    ]


def given_back(resource, **sampling):
    made = try_texture(resource, **sampling)
    return made.name if made.code else list(plain(filled(ok.TexObjectGetTextureDesc, Texture, made.out)).values())


@case
def sampling_by_resource():
    sampling = dict(address=(2, 3, 1), filter=1, anisotropy=4, mipFilter=1, bias=0.3, minLevel=0.7, maxLevel=40.0)
    return [[given_back(r, flags=flags, **sampling) for r in resources()] for flags in (0, 2)]


@case
def flags():
    more = [array_resource(new_array(8, 8, 6, flags=CUBE)), array_resource(new_array(8, format="UNSIGNED_INT8"))]
    return {flags: [given_back(r, flags=flags)[2] for r in resources() + more] for flags in (1, 4, 8, 16, 32, 64, 128)}


@case
def odd_sampling():
    resource = mipmap_resource(3, 8, 8)
    return [
        given_back(resource, flags=2, **sampling)
        for sampling in (
            dict(address=(4, 0, 0)),
            dict(address=(0, 0, 9)),
            dict(filter=2),
            dict(mipFilter=2),
            dict(anisotropy=3),
            dict(anisotropy=99),
            dict(minLevel=2.0, maxLevel=1.0),
            dict(minLevel=-1.0, bias=-99.0),
        )
    ]


@case
def filter_by_format():
    return {
        format: [
            try_texture(array_resource(new_array(8, 8, format=format)), filter=1, flags=flags).name for flags in (0, 1)
        ]
        for format in "SIGNED_INT16 UNSIGNED_INT32 HALF".split()
    }


@case
def resource_flags():
    resource = array_resource(new_array(8, 8))
    resource.flags = 1
    return [try_texture(resource).name, cu.SurfObjectCreate(OUT, resource).name]


@case
def linear_extents():
    pointer, most = alloc(1024), attribute("MAXIMUM_TEXTURE1D_LINEAR_WIDTH")
    return [
        [try_texture(linear_resource(pointer, size)).name for size in (0, 2, 6, 1 << 22, 4 * most, 4 * most + 4)],
        [try_texture(linear_resource(at, 64)).name for at in (0, pointer + 256, pageable(), pinned(), managed())],
        [try_texture(Resource(RESOURCE_TYPE_LINEAR, pointer, f, n, 64)).name for f, n in ((0, 1), (0xC2, 4), (80, 4))],
    ]


@case
def pitched_extents():
    pointer = alloc(4096)
    width, height, pitch = (attribute("MAXIMUM_TEXTURE2D_LINEAR_" + name) for name in ("WIDTH", "HEIGHT", "PITCH"))
    extents = [(0, 4, 32), (4, 0, 32), (4, 4, 0), (4, 30000, 512), (width, 1, pitch), (width + 1, 1, pitch)]
    extents += [(4, height, 32), (4, height + 1, 32), (4, 1, pitch + 32)]
    return [
        [try_texture(pitched_resource(pointer, *extent)).name for extent in extents],
        [try_texture(pitched_resource(at, 4, 4, 32)).name for at in (0, pointer + 32, pointer + 256, pageable())],
    ]


@case
def views():
    flat, layered = array_resource(new_array(8, 4)), array_resource(new_array(8, 4, 3, flags=LAYERED))
    mipmap, word = mipmap_resource(3, 8, 4), RES_VIEW_FORMAT_UINT_1X32

    def attempt(resource, *view):
        made = try_texture(resource, View(*view), flags=2)
        return made.name if made.code else list(plain(filled(ok.TexObjectGetResourceViewDesc, View, made.out)).values())

    return [
        [attempt(flat, format, 8, 4) for format in (0, 1, 3, 8, 14, 20, 24, 99)],
        [attempt(flat, word, *extent) for extent in ((4, 4, 0), (16, 4, 0), (8, 2, 0), (8, 4, 1), (0, 0, 0))],
        [attempt(flat, word, 8, 4, 0, *ranges) for ranges in ((0, 1), (1, 1), (0, 0, 0, 1))],
        [attempt(mipmap, word, 8, 4, 0, *levels) for levels in ((1, 2), (2, 1), (0, 3), (3, 3))],
        [attempt(layered, word, 8, 4, 3, 0, 0, *layers) for layers in ((1, 2), (2, 1), (0, 3), (3, 3))],
        [attempt(layered, word, 8, 4, depth, 0, 0, 1, 2) for depth in (0, 2)],
    ]


@case
def view_of_a_texture_without_one():
    return [filled(ok.TexObjectGetResourceViewDesc, View, try_texture(r).check()) for r in resources()]


@case
def null_mipmap():
    return try_texture(Resource(RESOURCE_TYPE_MIPMAPPED_ARRAY, 0))


@case
def null_array_of_a_surface():
    return cu.SurfObjectCreate(OUT, array_resource(0))


@case
def surface_of_a_mipmap():
    return cu.SurfObjectCreate(OUT, mipmap_resource(2, 8, 8))


@case
def null_descriptors():
    resource = array_resource(new_array(8, 8))
    texture, surface = try_texture(resource).check(), ok.SurfObjectCreate(OUT, resource)
    getters = cu.TexObjectGetResourceDesc, cu.TexObjectGetTextureDesc, cu.TexObjectGetResourceViewDesc
    return [getter(None, texture) for getter in getters] + [cu.SurfObjectGetResourceDesc(None, surface)]


@case
def descriptors_of_no_texture():
    getters = cu.TexObjectGetResourceDesc, cu.TexObjectGetTextureDesc, cu.TexObjectGetResourceViewDesc
    return [getter(text_buffer(256), 0) for getter in getters]


@case
def descriptor_of_no_surface():
    return cu.SurfObjectGetResourceDesc(Resource(), 0)


@case
def unknown_modes_by_shape():
    shapes = resources() + [array_resource(new_array(*extent)) for extent in ((8,), (8, 8, 8))]
    samplings = [dict(address=address) for address in ((9, 0, 0), (0, 9, 0), (0, 0, 9))]
    samplings += [dict(filter=2), dict(mipFilter=2)]
    return [[given_back(resource, **sampling)[:1] for sampling in samplings] for resource in shapes]


@case
def normalised_formats_in_memory():
    pointer = alloc(4096)
    return [
        [try_texture(Resource(kind, pointer, *format, 16, 4, 256)).name for format in ((0xC0, 1), (0xC8, 4), (80, 4))]
        for kind in (RESOURCE_TYPE_LINEAR, RESOURCE_TYPE_PITCH2D)
    ]


@case
def view_of_memory():
    def attempt(resource):
        made = try_texture(resource, View(RES_VIEW_FORMAT_UINT_4X32, 99))
        return made.name if made.code else filled(ok.TexObjectGetResourceViewDesc, View, made.out)

    return [attempt(resource) for resource in resources()[2:]]


@case
def destroying_does_not_wait():
    resource, stream = array_resource(new_array(8, 8)), new_stream()
    with stalled(stream):
        return [
            cu.TexObjectDestroy(try_texture(resource).check()),
            cu.SurfObjectDestroy(ok.SurfObjectCreate(OUT, resource)),
        ]

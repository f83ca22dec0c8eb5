"""Kernels that use texture and surface objects in the ways that the texture suite leaves out."""

from harness import *

RESULTS = "{%r0, %r1, %r2, %r3}"
WORDS = {"format": "UNSIGNED_INT32"}


def run(handle, *instructions):
    """The four results of each instruction, in a thread that holds `handle` in %d0; or else the fault."""
    clear = "mov.b32 %r0, 7; mov.b32 %r1, 7; mov.b32 %r2, 7; mov.b32 %r3, 7;"
    body = "ld.param.u64 %d0, [handle];" + "".join(
        f"{clear} {text.replace('$', RESULTS)}; st.global.v4.b32 [%out+{16 * i}], {RESULTS};"
        for i, text in enumerate(instructions)
    )
    kernel = function_of(ptx(entry("k", body, ".param .u64 out, .param .u64 handle")))
    out = alloc(1024)
    launch(kernel, out, handle).check()
    finished = cu.CtxSynchronize()
    return finished if finished.code else [words(out + 16 * i, 4) for i in range(len(instructions))]


def count_up(array, first=100):
    shape = descriptor_of(array)
    width, height, depth = shape.width, shape.height or 1, shape.depth or 1
    count = width * height * depth
    host = pageable(data=struct.pack(f"{count}I", *range(first, first + count)))
    ok.Memcpy3D(
        copy3d(("array", array), ("host", host), 4 * width, height, depth, srcPitch=4 * width, srcHeight=height)
    )
    return array


def texture(*shape, view=None, flags=0, **sampling):
    return try_texture(array_resource(count_up(new_array(*shape, flags=flags, **WORDS))), view, **sampling).check()


def surface(*shape, flags=0):
    return ok.SurfObjectCreate(OUT, array_resource(count_up(new_array(*shape, flags=flags | 2, **WORDS))))


def mipmap_texture(view=None, **sampling):
    mipmap = new_mipmap(3, 8, 8, **WORDS)
    for level in range(3):
        count_up(ok.MipmappedArrayGetLevel(OUT, mipmap, level), 100 * level + 100)
    return try_texture(Resource(RESOURCE_TYPE_MIPMAPPED_ARRAY, mipmap), view, **sampling).check()


SHAPES = [((5,), 0), ((5, 4), 0), ((5, 4, 3), 0), ((5, 0, 3), 1), ((5, 4, 3), 1), ((4, 4, 6), 4), ((4, 4, 12), 5)]


def sizes(prefix, suffix=""):
    return "; ".join(f"{prefix}.{name}.b32 %r{i}, [%d0]{suffix}" for i, name in enumerate(("width", "height", "depth")))


@case
def sizes_of_every_shape():
    return [
        run(texture(*shape, flags=flags), sizes("txq")) + run(surface(*shape, flags=flags), sizes("suq"))
        for shape, flags in SHAPES
    ] + run(try_texture(linear_resource(alloc(), 66)).check(), sizes("txq"))


@case
def sizes_of_missing_levels():
    return run(mipmap_texture(flags=2), *(sizes("txq.level", f", {level}") for level in (2, 3, 9, -1)))


@case
def other_geometries():
    fetches = (
        "tex.1d.v4.u32.f32 $, [%d0, {2.5}]",
        "tex.2d.v4.u32.f32 $, [%d0, {2.5, 1.5}]",
        "tex.3d.v4.u32.f32 $, [%d0, {2.5, 1.5, 1.5, 1.5}]",
        "tex.1d.v4.u32.s32 $, [%d0, {2}]",
        "tex.2d.v4.u32.s32 $, [%d0, {2, 0}]",
    )
    return [[words[0] for words in run(texture(*shape, flags=flags), *fetches)] for shape, flags in SHAPES[:5]]


@case
def linear_memory():
    pointer = upload(struct.pack("16I", *range(100, 116)))
    fetches = ("tex.1d.v4.u32.f32 $, [%d0, {2.5}]", "tex.1d.v4.u32.s32 $, [%d0, {2}]")
    return [
        run(try_texture(resource).check(), *fetches)
        for resource in (linear_resource(pointer, 64, **WORDS), pitched_resource(pointer, 8, 2, 32, **WORDS))
    ]


@case
def offsets_out_of_range():
    def fetch(opcode, offset):
        return (
            f"ld.global.b32 %r4, [%out+512]; add.s32 %r4, %r4, {offset}; {opcode} $, [%d0, {{40.5, 0.5}}], {{%r4, 0}}"
        )

    opcodes = ("tex.2d.v4.u32.f32", "tld4.r.2d.v4.u32.f32")
    return run(texture(80, 1), *(fetch(opcode, offset) for opcode in opcodes for offset in (8, -9, 17, 31, 32, -33)))


@case
def mipmap_without_normalised_coordinates():
    fetches = [f"tex.level.2d.v4.u32.f32 $, [%d0, {{{x}, {x}}}], 1.0" for x in (0.6, 2.5)]
    return run(mipmap_texture(maxLevel=2.0), *fetches)


@case
def level_selection():
    fetches = [f"tex.level.2d.v4.u32.s32 $, [%d0, {{1, 1}}], {level}" for level in (0, 1, 2, 3, -1)]
    fetches += ["tex.2d.v4.u32.f32 $, [%d0, {0.0, 0.0}]", "tld4.r.2d.v4.u32.f32 $, [%d0, {0.0, 0.0}]"]
    fetches += ["tex.level.2d.v4.u32.f32 $, [%d0, {0.0, 0.0}], 9.0"]
    samplings = ({}, dict(minLevel=1.0, maxLevel=1.0), dict(bias=1.0, maxLevel=9.0), dict(minLevel=2.0, maxLevel=1.0))
    return [[words[0] for words in run(mipmap_texture(flags=2, **sampling), *fetches)] for sampling in samplings]


@case
def view_of_another_format():
    fetch = "tex.2d.v4.u32.f32 $, [%d0, {1.0, 1.0}]"
    return [run(texture(4, 4, view=View(format, 4, 4)), fetch) for format in (3, 11, 20, 22)]


@case
def view_of_levels():
    handle = mipmap_texture(View(13, 8, 8, 0, 1, 1), flags=2, maxLevel=9.0)
    fetches = [f"tex.level.2d.v4.u32.f32 $, [%d0, {{0.6, 0.6}}], {level}" for level in (0.0, 1.0)]
    return run(handle, sizes("txq"), "tex.2d.v4.u32.s32 $, [%d0, {1, 1}]", *fetches)


@case
def view_of_layers():
    handle = texture(4, 2, 5, flags=ARRAY3D_LAYERED, view=View(13, 4, 2, 5, 0, 0, 1, 2))
    return run(
        handle, sizes("txq"), *(f"tex.a2d.v4.u32.f32 $, [%d0, {{{n}, %r0, %r0, %r0}}]" for n in (0, 1, 2, 65536))
    )


@case
def residency_predicate():
    return run(texture(4, 4), "tex.2d.v4.u32.f32 $|%p, [%d0, {1.0, 1.0}]; selp.b32 %r3, 1, 0, %p")


@case
def null_texture():
    return run(0, "tex.2d.v4.u32.f32 $, [%d0, {1.0, 1.0}]")


@case
def null_surface():
    return run(0, "suld.b.2d.b32.zero {%r0}, [%d0, {0, 0}]")


@case
def load_out_of_range_traps():
    return run(surface(4, 4), "suld.b.2d.b32.trap {%r0}, [%d0, {16, 0}]")


@case
def store_out_of_range_traps():
    return run(surface(4, 4), "sust.b.2d.b32.trap [%d0, {0, -1}], {%r0}")


@case
def reduction_out_of_range_traps():
    return run(surface(4, 4), "sured.b.add.2d.u32.trap [%d0, {0, 4}], %r0")


@case
def misaligned_surface_load():
    return run(surface(4, 4), "suld.b.2d.b32.zero {%r0}, [%d0, {6, 0}]")


@case
def access_across_the_edge():
    load = "suld.b.2d.v2.b32.{} {{%r0, %r1}}, [%d0, {{{}, 0}}]".format
    return [
        run(surface(width, 2), *(load(mode, x) for mode in ("zero", "clamp") for x in (0, 8, 16))) for width in (1, 3)
    ]


@case
def surface_layer_beyond_16_bits():
    load = "suld.b.a2d.b32.{} {{%r0}}, [%d0, {{{}, 0, 0, 0}}]".format
    return run(surface(2, 2, 3, flags=1), *(load(mode, n) for mode in ("zero", "clamp") for n in (65537, -1)))


@case
def destroyed_before_the_kernel_runs():
    body = "ld.param.u64 %d0, [handle]; tex.2d.v4.u32.f32 $, [%d0, {1.0, 1.0}]; st.global.u32 [%out], %r0;"
    kernel = function_of(ptx(entry("k", body.replace("$", RESULTS), ".param .u64 out, .param .u64 handle")))
    handle, stream, out = texture(4, 4), new_stream(), alloc()
    launch(kernel, alloc(), handle).check()
    sync()
    with stalled(stream):
        launch(kernel, out, handle, stream=stream).check()
        ok.TexObjectDestroy(handle)
    return word(out)

"""The cases. Each function generates one or two families."""

from itertools import cycle, product

from spec import ADDRESS_MODES, Copy, Fetch, Memory, Query, Resource, Sampler, Surface, Update

SEED = 20250611

SIZES = {"1d": (37,), "2d": (13, 7), "3d": (7, 5, 6), "a1d": (19, 3), "a2d": (9, 6, 4), "cube": (8,), "acube": (5, 3)}
MIP_SIZES = {
    "1d": (45,),
    "2d": (24, 17),
    "3d": (16, 9, 12),
    "a1d": (32, 3),
    "a2d": (16, 20, 3),
    "cube": (16,),
    "acube": (16, 2),
}
FLAT = ("1d", "2d", "3d", "a1d", "a2d")
BORDER = (0.25, -0.6, 0.7, 1.5)
NORM_FORMATS = [f"{t}x{n}" for t in ("unorm8", "unorm16", "snorm8", "snorm16") for n in (1, 2, 4)]
PACKED = "unorm1010102x4"

# Surface access type -> a format with texels of the same size.
ACCESS_TYPES = {
    "b8": "u8x1",
    "b16": "f16x1",
    "b32": "f32x1",
    "b64": "u32x2",
    "v2.b8": "s8x2",
    "v2.b16": "u16x2",
    "v2.b32": "f32x2",
    "v2.b64": "u32x4",
    "v4.b8": "u8x4",
    "v4.b16": "s16x4",
    "v4.b32": "f32x4",
}


def array(geometry, fmt, data="unit", size=None):
    return Resource(geometry, fmt, size or SIZES[geometry], data=data)


def mipmap(geometry, fmt, data="unit", levels=5):
    return Resource(geometry, fmt, MIP_SIZES[geometry], "mipmap", levels, data)


def formats():
    for kind, channels in product(("u8", "s8", "u16", "s16", "u32", "s32", "f16", "f32"), (1, 2, 4)):
        fmt = f"{kind}x{channels}"
        resource = array("2d", fmt, "limits")
        yield Fetch(f"format/{fmt}", resource, Sampler(as_integer=kind[0] != "f"), coords="inside")
        if kind in ("u8", "s8", "u16", "s16"):
            yield Fetch(f"format/{fmt}-normalised", resource, coords="inside")
    for fmt in NORM_FORMATS + [PACKED]:
        yield Fetch(f"format/{fmt}", array("2d", fmt, "limits"), coords="inside")
    yield Fetch("format/u32x2-without-integer-flag", array("2d", "u32x2"), coords="inside")
    yield Fetch("format/f32x2-with-integer-flag", array("2d", "f32x2"), Sampler(as_integer=True), coords="inside")
    for fmt in ("u8x1", "u8x2", "u8x4", "unorm8x4"):
        yield Fetch(
            f"format/{fmt}-srgb", array("1d", fmt, "count", (256,)), Sampler(srgb=True), coords="inside", count=768
        )
    for half, fmt in (("f16", "f16x4"), ("f16x2", "f16x4"), ("f16", "f32x4"), ("f16x2", "u8x4")):
        yield Fetch(f"format/{fmt}-to-{half}", array("2d", fmt), half=half, coords="inside")


def point_sampling():
    fmts = cycle(("f32x1", "u8x4", "f16x2", "s16x1", "f32x4", "u16x2", "s8x4"))
    for geometry, mode in product(FLAT, ADDRESS_MODES):
        yield Fetch(f"point/{geometry}-{mode}-normalised", array(geometry, next(fmts)), Sampler(mode, normalized=True))
        if geometry == "2d" or mode in ("clamp", "border"):
            yield Fetch(f"point/{geometry}-{mode}", array(geometry, next(fmts)), Sampler(mode))
    for geometry, modes in (("2d", "wrap,border"), ("2d", "mirror,clamp"), ("3d", "border,mirror,wrap")):
        yield Fetch(
            f"point/{geometry}-{modes.replace(',', '-')}",
            array(geometry, "f32x2"),
            Sampler(modes, normalized=True, border=BORDER),
        )
    for geometry, size in (("1d", (1,)), ("1d", (10000,)), ("2d", (64, 32)), ("2d", (1021, 3)), ("3d", (1, 1, 9))):
        yield Fetch(
            f"point/size-{'x'.join(map(str, size))}",
            array(geometry, "f32x1", size=size),
            Sampler("wrap", normalized=True),
        )


def borders():
    for fmt in ("f32x4", "f32x1", "f16x4", "u8x4", "s8x4", "u16x2", "s16x4", "unorm8x4", PACKED):
        yield Fetch(f"border/{fmt}", array("2d", fmt), Sampler("border", border=BORDER))
    for fmt in ("u8x4", "s32x4"):
        yield Fetch(f"border/{fmt}-integer", array("2d", fmt), Sampler("border", as_integer=True, border=BORDER))
    yield Fetch("border/u8x4-srgb", array("2d", "u8x4"), Sampler("border", srgb=True, border=BORDER))


def extremes():
    settings = [(mode, True) for mode in ADDRESS_MODES] + [("clamp", False), ("border", False)]
    for (mode, normalized), linear in product(settings, (False, True)):
        name = f"{'linear' if linear else 'point'}-{mode}{'-normalised' * normalized}"
        yield Fetch(
            f"extreme/{name}", array("2d", "f32x2"), Sampler(mode, linear, normalized, border=BORDER), coords="extreme"
        )
    yield Fetch("extreme/integer-2d", array("2d", "f32x1"), integer=True, coords="extreme")
    yield Fetch("extreme/integer-buffer", Resource("1d", "f32x1", (100,), "linear"), integer=True, coords="extreme")
    yield Fetch("extreme/lod", mipmap("2d", "f32x1"), Sampler(normalized=True), "tex.level", coords="extreme")


def integer_coordinates():
    for geometry, fmt in zip(FLAT[1:], ("f32x4", "s16x2", "u8x4", "f16x1"), strict=False):
        yield Fetch(f"integer/{geometry}", array(geometry, fmt), Sampler(as_integer=fmt[0] != "f"), integer=True)
    yield Fetch("integer/2d-border", array("2d", "f32x4"), Sampler("border", border=BORDER), integer=True)
    yield Fetch("integer/2d-linear-filter", array("2d", "f32x1"), Sampler(linear=True), integer=True)
    yield Fetch("integer/2d-normalised-wrap", array("2d", "f32x1"), Sampler("wrap", normalized=True), integer=True)


def offsets():
    for geometry, mode in zip(FLAT, ("mirror", "wrap", "clamp", "border", "wrap"), strict=False):
        yield Fetch(
            f"offset/{geometry}-{mode}", array(geometry, "f32x1"), Sampler(mode, normalized=True), offset="register"
        )
    for geometry, offset in (("1d", (-8,)), ("2d", (7, -3)), ("3d", (1, -2, 3))):
        yield Fetch(f"offset/{geometry}-immediate", array(geometry, "u8x4"), offset=offset)
    yield Fetch("offset/2d-integer", array("2d", "f32x1"), integer=True, offset=(2, -1))
    yield Fetch("offset/2d-linear", array("2d", "f32x2"), Sampler(linear=True), offset="register")
    yield Fetch("offset/2d-level", mipmap("2d", "f32x1"), Sampler("wrap", normalized=True), "tex.level", offset=(-1, 2))


def memory_resources():
    for i, fmt in enumerate(("u8x1", "s8x4", "u16x2", "s16x1", "u32x4", "s32x2", "f16x4", "f32x1", "f32x4")):
        yield Fetch(
            f"buffer/{fmt}",
            Resource("1d", fmt, (301,), "linear", base=512 * (i % 2)),
            Sampler(as_integer=fmt[0] != "f"),
            integer=True,
        )
    for fmt in ("u8x4", "s16x2"):
        yield Fetch(f"buffer/{fmt}-normalised", Resource("1d", fmt, (77,), "linear"), integer=True)
    yield Fetch("buffer/large", Resource("1d", "f32x1", (300001,), "linear"), integer=True)
    yield Fetch("buffer/sampler-ignored", Resource("1d", "f32x2", (50,), "linear"), Sampler("wrap", True), integer=True)
    for i, (fmt, mode) in enumerate(zip(("f32x1", "u8x4", "f16x2", "u16x1"), ADDRESS_MODES, strict=False)):
        resource = Resource("2d", fmt, (21, 9), "pitch", data="unit", base=512 * (i % 2), padding=32 * i)
        yield Fetch(f"pitch/{fmt}-{mode}", resource, Sampler(mode, normalized=True, border=BORDER))
        yield Fetch(f"pitch/{fmt}-{mode}-linear", resource, Sampler(mode, True, i % 2 == 0, border=BORDER))
    yield Fetch("pitch/s32x4-integer", Resource("2d", "s32x4", (5, 11), "pitch"), integer=True)
    yield Fetch("pitch/u8x1", Resource("2d", "u8x1", (33, 5), "pitch"), Sampler(as_integer=True))


def linear_filtering():
    for geometry, fmt in product(("1d", "2d", "3d"), ("u8x4", "s8x2", "u16x2", "s16x1", "f16x4", "f32x1", "f32x4")):
        yield Fetch(f"linear/{geometry}-{fmt}", array(geometry, fmt), Sampler(linear=True), coords="inside")
    for fmt in ("unorm8x1", "unorm16x4", "snorm8x4", "snorm16x2", PACKED):
        yield Fetch(f"linear/2d-{fmt}", array("2d", fmt), Sampler(linear=True))
    fmts = cycle(("f32x2", "u8x4", "f16x2", "u16x4", "f32x1"))
    for geometry, mode in product(("1d", "2d", "3d"), ADDRESS_MODES):
        yield Fetch(
            f"linear/{geometry}-{mode}-normalised",
            array(geometry, next(fmts)),
            Sampler(mode, True, True, border=BORDER),
        )
    for geometry, fmt in (("a1d", "f32x2"), ("a2d", "f32x1"), ("a2d", "u8x4")):
        yield Fetch(f"linear/{geometry}-{fmt}", array(geometry, fmt), Sampler(linear=True))
    for fmt, data in product(("f16x2", "f32x2"), ("wide", "limits")):
        yield Fetch(f"linear/2d-{fmt}-{data}", array("2d", fmt, data), Sampler(linear=True))
    yield Fetch("linear/2d-border", array("2d", "f32x4"), Sampler("border", True, border=BORDER))
    yield Fetch("linear/2d-srgb", array("2d", "u8x4"), Sampler(linear=True, srgb=True))
    yield Fetch("linear/2d-large", array("2d", "u8x1", size=(3001, 5)), Sampler("wrap", True, True))


def mipmaps():
    nearest, trilinear = Sampler(normalized=True), Sampler("wrap", True, True, mip_linear=True)
    for geometry in MIP_SIZES:
        yield Fetch(
            f"mip/{geometry}-point",
            mipmap(geometry, "f32x1"),
            nearest,
            "tex.level",
            coords="inside" if "cube" in geometry else "mixed",
        )
    for op in ("tex", "tex.base"):
        yield Fetch(f"mip/2d-{op}", mipmap("2d", "u8x4"), nearest, op)
    yield Fetch("mip/2d-integer", mipmap("2d", "u32x1"), nearest, "tex.level", integer=True, coords="inside")
    yield Fetch("mip/2d-short-chain", mipmap("2d", "u16x2", levels=2), nearest, "tex.level")
    yield Fetch("mip/2d-plain-array", array("2d", "f32x1"), nearest, "tex.level")
    for name, sampler in {
        "point-bias": Sampler(normalized=True, bias=0.8),
        "point-range": Sampler(normalized=True, lod_range=(1.0, 2.75)),
        "bilinear": Sampler("mirror", True, True),
        "between-levels": Sampler(normalized=True, mip_linear=True),
        "trilinear-bias-range": Sampler("clamp", True, True, mip_linear=True, bias=-0.3, lod_range=(0.4, 3.2)),
        "trilinear-optimized": Sampler("wrap", True, True, mip_linear=True, trilinear_optimization=True),
    }.items():
        yield Fetch(f"mip/2d-{name}", mipmap("2d", "f32x2"), sampler, "tex.level")
    for geometry, fmt in (
        ("1d", "f32x2"),
        ("2d", "f32x4"),
        ("2d", "u8x4"),
        ("2d", "u16x2"),
        ("2d", "f16x4"),
        ("3d", "f32x1"),
        ("3d", "u8x2"),
        ("a2d", "f32x1"),
    ):
        yield Fetch(f"mip/{geometry}-{fmt}-trilinear", mipmap(geometry, fmt), trilinear, "tex.level")


def cubes():
    for geometry in ("cube", "acube"):
        yield Fetch(f"cube/{geometry}-point", array(geometry, "f32x2"), Sampler(normalized=True), coords="inside")
        yield Fetch(f"cube/{geometry}-ties", array(geometry, "u8x4"), Sampler(normalized=True, as_integer=True))
        yield Fetch(f"cube/{geometry}-linear", array(geometry, "f32x2"), Sampler("clamp", True, True), coords="inside")
    for mode, seamless in (("clamp", False), ("wrap", False), ("clamp", True)):
        yield Fetch(
            f"seam/{'seamless' if seamless else mode}",
            array("cube", "f32x2"),
            Sampler(mode, True, True, seamless=seamless),
            coords="seams",
        )
    yield Fetch("seam/corners", array("cube", "f32x2"), Sampler("clamp", True, True, seamless=True), loose=0.01)


def gradients():
    for geometry in ("1d", "2d", "3d", "a2d"):
        yield Fetch(
            f"gradient/{geometry}",
            mipmap(geometry, "f32x2", "smooth", 4),
            Sampler("clamp", True, True, mip_linear=True),
            "tex.grad",
            coords="centre",
            loose=0.02,
        )
    for ratio in (4, 16):
        yield Fetch(
            f"anisotropy/{ratio}",
            Resource("2d", "f32x2", (64, 64), "mipmap", 4, "smooth"),
            Sampler("clamp", True, True, mip_linear=True, anisotropy=ratio),
            "tex.grad",
            coords="centre",
            loose=0.02,
        )


def gathers():
    for channel, fmt, mode in zip("rgba", ("f32x4", "u8x4", "s16x4", "f16x4"), ADDRESS_MODES, strict=False):
        yield Fetch(
            f"gather/{channel}-{fmt}-{mode}",
            array("2d", fmt),
            Sampler(mode, normalized=True, border=BORDER),
            f"tld4.{channel}",
        )
    for channel, fmt in (("r", "u32x1"), ("g", "s8x2"), ("a", "u16x4")):
        yield Fetch(f"gather/{channel}-{fmt}-integer", array("2d", fmt), Sampler(as_integer=True), f"tld4.{channel}")
    yield Fetch("gather/linear-filter", array("2d", "f32x1"), Sampler(linear=True), "tld4.r")
    yield Fetch("gather/offset", array("2d", "f32x2"), op="tld4.g", offset="register")
    yield Fetch("gather/offset-immediate", array("2d", "f32x1"), op="tld4.r", offset=(-2, 5))
    for geometry in ("a2d", "cube", "acube"):
        yield Fetch(f"gather/{geometry}", array(geometry, "f32x2"), Sampler(normalized=True), "tld4.g", coords="inside")


def queries():
    def sizes(prefix, resource):
        return tuple(f"{prefix}.{axis}" for axis in ("width", "height", "depth")[: resource.axes])

    for resource in [array(geometry, "f32x1") for geometry in ("1d", "2d", "3d", "a2d", "cube")]:
        yield Query(f"txq/{resource.geometry}", resource, sizes("txq", resource))
    yield Query("txq/buffer", Resource("1d", "u16x2", (301,), "linear"), ("txq.width",))
    yield Query("txq/pitch", Resource("2d", "u8x4", (21, 9), "pitch"), ("txq.width", "txq.height"))
    for resource in (mipmap("2d", "u8x4"), mipmap("3d", "f32x1", levels=4)):
        yield Query(f"txq/{resource.geometry}-levels", resource, sizes("txq.level", resource), Sampler(normalized=True))
    for geometry, fmt in (("1d", "u8x1"), ("2d", "f32x4"), ("3d", "u16x2"), ("a2d", "u8x4")):
        yield Query(f"suq/{geometry}", array(geometry, fmt), sizes("suq", array(geometry, fmt)))
    yield Query("suq/mip-level", mipmap("2d", "f32x1"), ("suq.width", "suq.height"), level=2)


def surfaces():
    for op, family in (("suld.b", "suld"), ("sust.b", "sust")):
        for (i, (kind, fmt)), (j, geometry) in product(enumerate(ACCESS_TYPES.items()), enumerate(FLAT)):
            bounds = ("clamp", "zero")[(i + j) % 2]
            yield Surface(f"{family}/{geometry}-{kind}-{bounds}", array(geometry, fmt, "bits"), op, kind, bounds)
        yield Surface(f"{family}/2d-b32-trap", array("2d", "u32x1"), op, "b32", "trap")
        yield Surface(f"{family}/cube", array("cube", "u8x4"), op, "b32", "zero")
        yield Surface(f"{family}/mip-level", mipmap("2d", "u16x2"), op, "b32", "clamp", level=1, cache="cg")
        yield Surface(f"{family}/narrower-than-texel", array("2d", "u8x4"), op, "b8", "zero")
        yield Surface(f"{family}/wider-than-texel", array("2d", "u8x1", size=(24, 7)), op, "b32", "zero")
    for geometry, fmt, kind, bounds in (
        ("1d", "f32x1", "b32", "clamp"),
        ("2d", "f32x4", "v4.b32", "zero"),
        ("3d", "u32x2", "v2.b32", "zero"),
        ("2d", "f16x4", "v4.b32", "clamp"),
        ("2d", "u8x4", "v4.b32", "zero"),
        ("2d", "s16x2", "v2.b32", "zero"),
        ("2d", "unorm8x4", "v4.b32", "zero"),
        ("2d", "snorm16x2", "v2.b32", "zero"),
    ):
        yield Surface(f"sustp/{geometry}-{fmt}", array(geometry, fmt, "bits"), "sust.p", kind, bounds)
    places = cycle(product(("2d", "1d", "3d"), ("zero", "clamp")))
    for op, kind, fmt in (
        ("b.add", "u32", "u32x1"),
        ("b.add", "s32", "s32x1"),
        ("b.add", "u64", "u32x2"),
        ("b.min", "u32", "u32x1"),
        ("b.min", "s32", "s32x1"),
        ("b.min", "s64", "s32x2"),
        ("b.max", "u32", "u32x1"),
        ("b.max", "s32", "s32x1"),
        ("b.max", "u64", "u32x2"),
        ("b.and", "b32", "u32x1"),
        ("b.or", "b32", "u32x1"),
        ("p.add", "b32", "u32x1"),
        ("p.max", "b32", "u32x1"),
    ):
        geometry, bounds = next(places)
        yield Surface(f"sured/{op}-{kind}-{geometry}-{bounds}", array(geometry, fmt), f"sured.{op}", kind, bounds)


def updates():
    for geometry, fmt, kind in (
        ("1d", "f32x1", "b32"),
        ("2d", "u8x4", "v4.b8"),
        ("3d", "u16x1", "b16"),
        ("a2d", "u32x4", "v4.b32"),
        ("cube", "u32x1", "b32"),
    ):
        resource = array(geometry, fmt)
        fetch = Fetch("", resource, Sampler(normalized=resource.cube), coords="inside", count=128)
        yield Update(f"update/surface-{geometry}", fetch, Surface("", resource, "sust.b", kind, "zero"))
    resource = mipmap("2d", "u8x4", levels=3)
    yield Update(
        "update/surface-mip-level",
        Fetch("", resource, Sampler(normalized=True), "tex.level", coords="inside", count=128),
        Surface("", resource, "sust.b", "b32", "zero", level=1),
    )
    for resource in (
        array("2d", "u8x4"),
        Resource("1d", "u32x1", (90,), "linear"),
        Resource("2d", "u16x2", (11, 6), "pitch"),
    ):
        yield Update(
            f"update/copy-{resource.storage}",
            Fetch("", resource, integer=resource.storage == "linear", coords="inside", count=128),
        )


def copies():
    flat, other = array("2d", "u8x4", size=(19, 11)), array("2d", "u8x4", size=(14, 13))
    for call, space, pitch in (
        ("2D", "host", 83),
        ("2D", "device", 128),
        ("2DUnaligned", "device", 77),
        ("2DAsync", "unified", 128),
    ):
        memory = Memory(space, pitch, 12)
        yield Copy(f"copy/{call}-{space}-to-array", call, memory, flat, (44, 6, 1), (8, 3, 0), (12, 4, 0))
        yield Copy(f"copy/{call}-array-to-{space}", call, flat, memory, (36, 7, 1), (20, 2, 0), (4, 5, 0))
    yield Copy("copy/2D-array-to-array", "2D", flat, other, (32, 8, 1), (28, 1, 0), (8, 5, 0))
    yield Copy(
        "copy/2D-to-mip-level",
        "2D",
        Memory("host", 50, 6),
        mipmap("2d", "u8x4"),
        (28, 5, 1),
        (3, 1, 0),
        (8, 2, 0),
        level=1,
    )
    yield Copy("copy/2D-empty", "2D", Memory("host", 80, 12), flat, (0, 4, 1))
    yield Copy("copy/2D-past-right-edge", "2D", Memory("host", 80, 12), flat, (44, 6, 1), target_at=(36, 0, 0))
    for call, space, geometry, fmt in (
        ("3D", "host", "3d", "u16x2"),
        ("3D", "device", "3d", "f32x1"),
        ("3DAsync", "device", "a2d", "u8x4"),
        ("3D", "host", "cube", "f16x2"),
    ):
        memory, resource = Memory(space, 40, 7, 5), array(geometry, fmt)
        yield Copy(f"copy/{call}-{space}-to-{geometry}", call, memory, resource, (16, 3, 3), (12, 2, 1), (8, 1, 1))
        yield Copy(f"copy/{call}-{geometry}-to-{space}", call, resource, memory, (20, 4, 2), (4, 1, 2), (8, 3, 3))
    yield Copy("copy/3D-3d-to-a2d", "3D", array("3d", "u8x4"), array("a2d", "u8x4"), (16, 3, 2), (8, 2, 3), (20, 1, 1))
    yield Copy(
        "copy/3D-host-to-a1d", "3D", Memory("host", 64, 1, 3), array("a1d", "u16x1"), (20, 1, 2), (6, 0, 0), (10, 0, 1)
    )
    yield Copy(
        "copy/3D-past-last-slice", "3D", Memory("host", 40, 7, 5), array("3d", "u8x4"), (16, 3, 3), target_at=(0, 0, 4)
    )
    ends = {"A": array("1d", "u16x2"), "H": Memory("host", 120), "D": Memory("device", 120)}
    for call in ("HtoA", "AtoH", "DtoA", "AtoD", "AtoA"):
        yield Copy(f"copy/{call}", call, ends[call[0]], ends[call[3]], (68, 1, 1), (16, 0, 0), (32, 0, 0))


def cases():
    for family in (
        formats,
        point_sampling,
        borders,
        extremes,
        integer_coordinates,
        offsets,
        memory_resources,
        linear_filtering,
        mipmaps,
        cubes,
        gradients,
        gathers,
        queries,
        surfaces,
        updates,
        copies,
    ):
        yield from family()

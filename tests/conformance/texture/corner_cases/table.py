"""Combinations that cases/table.py leaves out, where the manual does not say what happens."""

from itertools import product

from spec import Fetch, Resource, Sampler, Surface

SEED = 20251225

SIZES = {"1d": (41,), "2d": (17, 11), "3d": (9, 6, 5), "a1d": (20, 3), "a2d": (12, 8, 3), "cube": (8,), "acube": (8, 2)}
BORDER = (0.3, -0.45, 0.85, 1.25)
PACKED = "unorm1010102x4"


def array(geometry, fmt, data="unit"):
    return Resource(geometry, fmt, SIZES[geometry], data=data)


def mipmap(geometry, fmt, data="unit"):
    return Resource(geometry, fmt, SIZES[geometry], "mipmap", 4, data)


def integer_reads():
    for fmt in ("u8x4", "s8x4", "u16x2", "s16x2", "u32x1", "s32x2"):
        yield Fetch(f"integer/{fmt}-linear", array("2d", fmt), Sampler(linear=True, as_integer=True), count=64)
    yield Fetch(
        "integer/trilinear",
        mipmap("2d", "u8x2"),
        Sampler("wrap", True, True, True, mip_linear=True),
        "tex.level",
        count=64,
    )
    for fmt in ("unorm8x4", "snorm16x2", PACKED):
        yield Fetch(f"integer/{fmt}-flag", array("2d", fmt), Sampler(as_integer=True), count=64)
    for fmt in ("u8x4", "s8x2", PACKED):
        yield Fetch(f"integer/{fmt}-coordinates", array("2d", fmt), Sampler(linear=True), integer=True, count=64)
    yield Fetch("integer/1d-array", array("1d", "f32x1"), integer=True, count=64)


def srgb():
    for fmt in ("s8x4", "u16x2", "f32x1", "unorm8x2", PACKED):
        yield Fetch(f"srgb/{fmt}", array("2d", fmt), Sampler(srgb=True), count=64)
    yield Fetch("srgb/integer", array("2d", "u8x4"), Sampler(srgb=True, as_integer=True), count=64)
    yield Fetch("srgb/border-linear", array("3d", "u8x4"), Sampler("border", True, srgb=True, border=BORDER))


def halves():
    for fmt, linear in product(("f32x4", "f16x4", "u16x4", "s8x4", PACKED), (False, True)):
        yield Fetch(f"half/{fmt}{'-linear' * linear}", array("2d", fmt, "limits"), Sampler(linear=linear), half="f16x2")
    yield Fetch("half/wide", array("2d", "f32x4", "wide"), Sampler(linear=True), half="f16")


def gathers():
    for fmt, channel in (
        ("f32x1", "a"),
        ("u8x2", "b"),
        ("s8x4", "g"),
        (PACKED, "g"),
        (PACKED, "a"),
        ("f32x2", "g"),
        ("f16x2", "r"),
    ):
        yield Fetch(
            f"gather/{fmt}-{channel}",
            array("2d", fmt, "limits"),
            Sampler("border", border=BORDER),
            f"tld4.{channel}",
            count=128,
        )
    yield Fetch("gather/srgb", array("2d", "u8x4"), Sampler(srgb=True), "tld4.g", count=64)
    yield Fetch(
        "gather/seamless", array("cube", "f32x1"), Sampler("clamp", True, True, seamless=True), "tld4.r", coords="seams"
    )
    yield Fetch(
        "gather/seamless-point",
        array("cube", "f32x1"),
        Sampler(normalized=True, seamless=True),
        "tld4.r",
        coords="seams",
    )
    yield Fetch("gather/corners", array("cube", "f32x1"), Sampler("clamp", True, True, seamless=True), "tld4.r")


def filters():
    trilinear = Sampler("border", True, True, border=BORDER, mip_linear=True)
    for geometry, fmt in (("3d", "s8x4"), ("a1d", "s16x2"), ("2d", PACKED), ("1d", "u8x1")):
        yield Fetch(f"filter/{geometry}-{fmt}", mipmap(geometry, fmt), trilinear, "tex.level")
    for fmt in ("f32x2", "f16x2"):
        yield Fetch(f"filter/3d-{fmt}-limits", array("3d", fmt, "limits"), Sampler(linear=True))
    for fmt in ("s8x2", PACKED):
        yield Fetch(
            f"filter/{fmt}-between-levels", mipmap("2d", fmt), Sampler(normalized=True, mip_linear=True), "tex.level"
        )
        yield Fetch(f"filter/{fmt}-between-no-levels", array("2d", fmt), Sampler(mip_linear=True), count=64)
    yield Fetch("filter/buffer", Resource("1d", "s8x4", (50,), "linear"), Sampler(linear=True), integer=True, count=64)
    yield Fetch(
        "filter/1d-offset-border", array("1d", "f32x1"), Sampler("border", True, border=BORDER), offset="register"
    )
    yield Fetch(
        "filter/bias-without-level",
        mipmap("2d", "f32x1"),
        Sampler("wrap", True, True, mip_linear=True, bias=1.3),
        count=64,
    )
    yield Fetch(
        "filter/anisotropy-with-level",
        mipmap("2d", "f32x1"),
        Sampler("wrap", True, True, mip_linear=True, anisotropy=8),
        "tex.level",
        count=64,
    )
    yield Fetch(
        "filter/3d-extreme", array("3d", "u8x1"), Sampler("mirror", True, True), coords="extreme", offset="register"
    )
    yield Fetch("filter/3d-wide", Resource("3d", "f32x1", (9001, 2, 3), data="unit"), Sampler("wrap", True, True))
    yield Fetch("filter/widest", Resource("2d", "u16x1", (131072, 2)), Sampler("mirror", True, True))


def cubes():
    for mode in ("wrap", "mirror", "border"):
        yield Fetch(
            f"cube/point-{mode}", array("cube", "f32x1"), Sampler(mode, normalized=True, border=BORDER), coords="seams"
        )
    yield Fetch("cube/linear-border", array("cube", "f32x1"), Sampler("border", True, True, border=BORDER))
    yield Fetch("cube/unnormalised", array("cube", "f32x1"), Sampler("wrap", True))
    yield Fetch("cube/seamless-point", array("acube", "f32x1"), Sampler("wrap", normalized=True, seamless=True))
    yield Fetch(
        "cube/seamless-trilinear",
        mipmap("acube", "u8x2"),
        Sampler("wrap", True, True, mip_linear=True, seamless=True),
        "tex.level",
    )
    for fmt in ("f32x1", "u16x1"):
        yield Fetch(
            f"cube/corners-{fmt}", Resource("cube", fmt, (2,), data="unit"), Sampler("clamp", True, True, seamless=True)
        )


def surfaces():
    for fmt, kind in (
        (PACKED, "v4.b32"),
        ("snorm8x4", "v4.b32"),
        ("unorm16x1", "b32"),
        ("s8x2", "v4.b32"),
        ("u16x4", "v2.b32"),
        ("s32x1", "b32"),
        ("f16x1", "b32"),
    ):
        yield Surface(f"sustp/{fmt}-{kind}", array("2d", fmt, "bits"), "sust.p", kind, "clamp")
    yield Surface("sustp/two-bit-alpha", Resource("2d", PACKED, (64, 48)), "sust.p", "v4.b32", "trap", count=2048)
    for op, kind, fmt in (
        ("min", "b32", "s32x1"),
        ("max", "b32", "s32x1"),
        ("min", "b64", "u32x2"),
        ("max", "b64", "s32x2"),
        ("or", "b32", "u32x1"),
        ("add", "b32", "u32x2"),
    ):
        yield Surface(f"sured/p.{op}-{kind}-{fmt}", array("2d", fmt), f"sured.p.{op}", kind, "zero")


def cases():
    for family in (integer_reads, srgb, halves, gathers, filters, cubes, surfaces):
        yield from family()

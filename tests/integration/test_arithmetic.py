"""Arithmetic where a CPU or LLVM would naturally do something else than a GPU. docs/arithmetic.md has the rules."""

import platform

import numpy as np
import pytest
from harness import PTX_HEADER, python

WIDTHS = {"u": "b", "i": "b", "f": "f"}


def kernel(body, inputs, outputs):
    """Each thread loads %a, %b, %c... from the first arrays, runs `body`, and stores %x, %y, %z... to the others."""
    arrays = [*zip("abcd", inputs, strict=False), *zip("xyzw", outputs, strict=False)]
    head, tail = "", ""
    for name, array in arrays:
        kind = f"{WIDTHS[array.dtype.kind]}{8 * array.itemsize}"
        head += f".reg .{kind} %{name}; .reg .b64 %p{name}; ld.param.u64 %p{name}, [{name}];"
        head += f"mad.wide.u32 %p{name}, %i, {array.itemsize}, %p{name};\n"
        if name < "w":
            head += f"ld.global.{kind} %{name}, [%p{name}];\n"
        else:
            tail += f"st.global.{kind} [%p{name}], %{name};\n"
    return f"""{PTX_HEADER}.visible .entry k({", ".join(f".param .u64 {name}" for name, _ in arrays)}) {{
        .reg .b32 %i, %r<4>; .reg .f32 %f<4>; .reg .pred %q;
        mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %i, %tid.x; mad.lo.u32 %i, %r0, %r1, %i;
        {head} {body}; {tail} ret; }}"""


def evaluate(device, body, inputs, *types):
    """Returns an array of each of `types`, with an element for each of the inputs'."""
    count = len(inputs[0])
    block = min(count, 256)
    outputs = [np.zeros(count, kind) for kind in types]
    device.run(kernel(body, inputs, outputs), "k", *inputs, *outputs, grid=count // block, block=block)
    return outputs


def lists(device, body, inputs, *types):
    return [output.tolist() for output in evaluate(device, body, inputs, *types)]


def u32(*values):
    return np.array(values, np.int64).astype(np.uint32)


def f32(*values):
    return np.array(values, np.float32)


def test_fields_and_shifts_beyond_the_word(device):
    body = "bfe.u32 %x, %a, %b, 8; shl.b32 %y, %a, %b; shr.u32 %z, %a, %b; shr.s32 %w, %a, %b"
    field, left, logical, signed = lists(device, body, [u32(-1, -1, -1), u32(31, 32, 33)], *[np.int32] * 4)
    assert (field, left, logical, signed) == ([1, 0, 0], [-(2**31), 0, 0], [1, 0, 0], [-1, -1, -1])


def test_counts_of_64_bits_write_32(device):
    values = np.array([0, 2**64 - 1, 2**40], np.uint64)
    assert lists(device, "popc.b64 %x, %a; clz.b64 %y, %a", [values], np.uint32, np.uint32) == [[0, 64, 1], [64, 0, 23]]


def test_a_shuffle_distance_of_33_acts_as_1(device):
    lanes = np.arange(32, dtype=np.uint32)
    [moved] = lists(device, "shfl.sync.down.b32 %x, %a, %b, 31, -1", [lanes, u32(*[33] * 32)], np.uint32)
    assert moved == [*range(1, 32), 31]


def test_conversions_round_as_each_says(device):
    body = "cvt.rz.f32.s32 %x, %a; cvt.rn.f32.s32 %y, %a"
    assert lists(device, body, [u32(2147483647)], np.float32, np.float32) == [[2147483520], [2147483648]]


def test_neighbours_keep_their_own_rounding_and_flushing(device):
    body = "add.rm.f32 %x, %b, %a; add.f32 %y, %b, %a; mul.ftz.f32 %z, %a, %b; mul.f32 %w, %a, %b"
    down, nearest, flushed, kept = lists(device, body, [f32(-(2**-126)), f32(0.5)], *[np.uint32] * 4)
    assert (down, nearest, flushed, kept) == ([0x3EFFFFFF], [0x3F000000], [0x80000000], [0x80400000])


def test_the_hosts_floating_point_mode_is_not_the_kernels():
    # The control register's place in fenv_t, and its bits for flushing and for rounding toward zero.
    index, bits = {"x86_64": (7, 0xE040), "aarch64": (0, 0x1C00000)}[platform.machine()]
    python(f"""
        import ctypes
        import numpy as np
        from harness import Driver
        from test_arithmetic import f32, lists
        a, b = np.tile(f32(2**-140, 1), 4096), np.tile(f32(2**-140, 3 * 2**-25), 4096)
        libm, mode = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 16)()
        libm.fegetenv(mode)
        mode[{index}] |= {bits}
        libm.fesetenv(mode)
        assert lists(Driver(), "add.f32 %x, %a, %b", [a, b], np.uint32) == [[0x400, 0x3F800001] * 4096]
        libm.fegetenv(mode)
        assert mode[{index}] & {bits} == {bits}
    """)


@pytest.mark.parametrize(
    ("body", "fused"),
    [
        ("mul.f32 %f0, %a, %a; sub.f32 %x, %f0, %b", True),
        ("mul.rn.f32 %f0, %a, %a; sub.f32 %x, %f0, %b", False),
        ("mul.f32 %f0, %a, %a; sub.rn.f32 %x, %f0, %b", False),
        ("mul.f32 %y, %a, %a; sub.f32 %x, %y, %b", False),
    ],
)
def test_fusion_follows_its_rule(device, body, fused):
    error, _ = lists(device, body, [f32(1 + 2**-13), f32(1 + 2**-12)], np.float32, np.float32)
    assert error == [2**-26 if fused else 0]


@pytest.mark.parametrize("kind", [np.int16, np.int32, np.int64])
def test_division_never_traps(device, kind):
    least, bits = np.iinfo(kind).min, np.iinfo(kind).bits
    a, b = np.array([7, least, least, -7], kind), np.array([0, -1, 0, 2], kind)
    body = f"""div.s{bits} %x, %a, %b; rem.s{bits} %y, %a, %b; rem.u{bits} %w, %a, %b;
        setp.gt.s{bits} %q, %b, 0; @%q div.s{bits} %z, %a, %b"""
    quotient, remainder, guarded, unsigned = lists(device, body, [a, b], *[kind] * 4)
    assert (quotient, remainder, unsigned) == ([-1, least, -1, -3], [-1, 0, -1, -1], [-1, least, -1, 1])
    assert guarded[3] == -3


def ulps(got, true):
    return abs(got - true) / 2.0 ** (np.maximum(np.frexp(true)[1], -125) - 24)


def absolute(got, true):
    return abs(got - true) * 2**24


@pytest.mark.parametrize(
    ("name", "function", "lowest", "highest", "measure", "bound"),
    [
        ("ex2", np.exp2, -200, 127.9999, ulps, 1),
        ("lg2", np.log2, 1e-45, 3.4e38, ulps, 2),
        ("rsqrt", lambda x: x**-0.5, 1e-45, 3.4e38, ulps, 1.5),
        ("sin", np.sin, -315, 315, absolute, 2.5),
        ("cos", np.cos, -315, 315, absolute, 2.5),
        ("tanh", np.tanh, -3.4e38, 3.4e38, ulps, 8),
    ],
)
def test_approximations_are_as_accurate_as_documented(cuda, name, function, lowest, highest, measure, bound):
    x = np.arange(0, 2**32, 1021).astype(np.uint32).view(np.float32)
    x = x[(x >= lowest) & (x <= highest)]
    x = x[: len(x) // 256 * 256]
    [got] = evaluate(cuda, f"{name}.approx.f32 %x, %a", [x], np.float32)
    worst = measure(got.astype(np.float64), function(x.astype(np.float64))).max()
    print(f"{name}: {worst:.2f}")
    assert worst <= bound


def mixed_results(device):
    """The bits from instructions that some CPUs have in hardware and others do not."""
    rng = np.random.default_rng(1)
    a, b, c = (rng.integers(0, 2**64, 1 << 14, np.uint64) for _ in range(3))
    for array in (a, b, c):
        array[::2] = rng.standard_normal(1 << 13).view(np.uint64)
    with np.errstate(all="ignore"):
        c[::3] = (-a.view(np.float64) * b.view(np.float64)).view(np.uint64)[::3]
    body = """fma.rn.f64 %x, %a, %b, %c; testp.notanumber.f64 %q, %x; selp.b64 %x, 0, %x, %q;
        cvt.u32.u64 %r0, %a; cvt.u32.u64 %r1, %b; cvt.u32.u64 %r2, %c; fma.rn.f16x2 %y, %r0, %r1, %r2;
        cvt.rn.f32.f64 %f0, %a; cvt.rn.f32.f64 %f1, %b; cvt.rn.f32.f64 %f2, %c;
        mul.f32 %f3, %f0, %f1; add.f32 %z, %f3, %f2; ex2.approx.f32 %f0, %f0; sin.approx.f32 %w, %f0"""
    return b"".join(x.tobytes() for x in evaluate(device, body, [a, b, c], np.uint64, *[np.uint32] * 3))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has several levels")
@pytest.mark.parametrize("target", ["x86-64-v2", "x86-64-v3"])
def test_every_target_gives_the_same_bits(cuda, target, tmp_path):
    source = """
        import pathlib, sys
        from harness import Driver
        from test_arithmetic import mixed_results
        pathlib.Path(sys.argv[1]).write_bytes(mixed_results(Driver()))
    """
    python(source, tmp_path / "bits", env={"MICROCUDA_TARGET": target})
    assert (tmp_path / "bits").read_bytes() == mixed_results(cuda)

"""What docs/limits.md promises: quick refusals past each limit, real sizes below them, and no growth with time."""

import ctypes
import os
import resource
import struct
import sys

import pytest
from harness import BUILD, COMMAND, PTX_HEADER, ROOT, microcuda, python, run
from packing import INVALID_IMAGE, INVALID_PTX, NO_BINARY, build, entry
from test_ptx import kernel as kernel_with

GIB = 1 << 30
LIMIT = str(2 * GIB)


def capped(cpu_seconds, data_bytes):
    """Both caps hold on a loaded machine too. Address space would not do: it depends on the number of cores."""

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
        resource.setrlimit(resource.RLIMIT_DATA, (data_bytes, data_bytes))

    return {"preexec_fn": cap}


LOAD = """
import ctypes, sys
from harness import Driver
print(Driver().lib.cuModuleLoad(ctypes.byref(ctypes.c_void_p()), sys.argv[1].encode()))
"""
ONE_THREAD = {"MICROCUDA_THREADS": 1, "OPENBLAS_NUM_THREADS": 1, "MICROCUDA_CACHE_DIR": "off"}


def assert_refused(file, code, words, seconds=20, memory=GIB):
    loading = python(LOAD, file, env=ONE_THREAD, **capped(seconds, memory))
    building = run(COMMAND, "pack", "build", file, "-o", file.parent / "pack", check=False, **capped(seconds, memory))
    assert (int(loading.stdout), building.returncode) == (code, 1), loading.stderr + building.stderr
    for messages in (loading.stderr, building.stderr):
        assert words in messages and len(messages.splitlines()) == 1 and len(messages) < 2000, messages


def fatbin(*entries):
    body = b"".join(entries)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def zstd_entry(kind, frame, size):
    return struct.pack("<HHIQI8xI8xQ8xQ", kind, 1, 64, len(frame), len(frame), 89, 0x8000, size) + frame


def zstd_of(start, size):
    """A frame of `size` bytes: a raw block, and then zeros in run-length blocks (RFC 8878, 3.1.1.2)."""

    def block(kind, length, contents, is_last=False):
        return (length << 3 | kind << 1 | is_last).to_bytes(3, "little") + contents

    runs, rest = divmod(size - len(start), 1 << 17)
    zeros = block(1, 1 << 17, b"\0") * runs + block(1, rest, b"\0", is_last=True)
    return b"\x28\xb5\x2f\xfd\x00\x38" + block(0, len(start), start) + zeros


def cubin(name, contents, sections):
    """All the sections have the same contents."""
    names = b"\0" + name + b"\0"
    table = [(0, 0, 0, 0), (0, 3, 64, len(names))] + [(1, 1, 64 + len(names), len(contents))] * sections
    start = 64 + len(names) + len(contents)
    header = b"\x7fELF\2\1".ljust(16, b"\0") + struct.pack("<HH20xQ10xHHH", 2, 190, start, 64, len(table), 1)
    return header + names + contents + b"".join(struct.pack("<II16xQQ24x", *row) for row in table)


def ptx(body="", declarations=""):
    return f"{PTX_HEADER}{declarations}\n.entry k() {{ .reg .b32 r;\n{body} }}".encode()


EXCESSES = {
    "fatbin size": (lambda: struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 1 << 40), INVALID_IMAGE, LIMIT),
    "zstd bomb": (lambda: fatbin(zstd_entry(1, zstd_of(b"//", 64 * GIB), 64 * GIB)), INVALID_IMAGE, LIMIT),
    "zstd bomb that lies": (lambda: fatbin(zstd_entry(1, zstd_of(b"//", 64 * GIB), 1000)), INVALID_IMAGE, "damaged"),
    "overlapping inputs": (lambda: cubin(b".microcuda.input", ptx() + b" " * 10**6, 60000), INVALID_IMAGE, "overlap"),
    "endless names": (lambda: cubin(b"x" * 10**7, b"", 60000), NO_BINARY, "no PTX inside"),
    "scopes": (lambda: ptx("{" * 10**6), INVALID_PTX, "nest more than 256"),
    "parentheses": (lambda: ptx("mov.b32 r, " + "(" * 10**6), INVALID_PTX, "nests more than 256"),
    "registers": (lambda: ptx(".reg .b32 x<2000000000>;"), INVALID_PTX, "at most 16777216 registers"),
    "local memory": (lambda: ptx(".local .b8 x[1 << 39];"), INVALID_PTX, "at most 1073741824 bytes"),
    "shared memory": (lambda: ptx(".shared .b8 x[1 << 39]; mov.b32 r, x;"), INVALID_PTX, "the limit is 49152"),
    "global memory": (lambda: ptx("", ".global .b8 x[1 << 62];"), INVALID_PTX, "is larger than"),
    "gaps in initialisers": (
        lambda: ptx("", "".join(f".global .b8 x{i}[2][1 << 26] = {{{{1}}, {{2}}}};" for i in range(1000))),
        INVALID_PTX,
        "more than 268435456 bytes",
    ),
    "ranges of variables": (
        lambda: ptx("", "".join(f".global .b8 x{i}_<4096>;" for i in range(10000))),
        INVALID_PTX,
        "more than 268435456 bytes",
    ),
}


@pytest.mark.parametrize("excess", EXCESSES)
def test_past_a_limit(excess, tmp_path):
    make, code, words = EXCESSES[excess]
    (tmp_path / "image").write_bytes(make())
    assert_refused(tmp_path / "image", code, words)


def test_a_file_that_is_too_large_is_not_read(tmp_path):
    (tmp_path / "huge.ptx").write_bytes(ptx())
    os.truncate(tmp_path / "huge.ptx", 3 * GIB)
    assert_refused(tmp_path / "huge.ptx", INVALID_IMAGE, LIMIT)


def test_small_bombs_count_together(tmp_path):
    size = 16 << 20
    (tmp_path / "image").write_bytes(fatbin(*[zstd_entry(2, zstd_of(cubin(b"x", b"", 1), size), size)] * 10000))
    assert_refused(tmp_path / "image", INVALID_IMAGE, LIMIT, seconds=60)


@pytest.mark.parametrize("megabytes", [10, pytest.param(200, marks=pytest.mark.full)])
def test_one_launch_from_a_large_module(megabytes, tmp_path):
    kernel = entry("NAME").replace("ret;", "mad.lo.s32 %r1, %r2, %r3, %r4;\n" * 300)
    count = megabytes * 10**6 // len(kernel)
    with (tmp_path / "large.ptx").open("w") as file:
        file.writelines([PTX_HEADER, *(kernel.replace("NAME", f"k{index}") for index in range(count))])
    source = """
        import sys
        import numpy as np
        from harness import Driver
        Driver().run(open(sys.argv[1], "rb").read(), sys.argv[2], out := np.zeros(32, np.uint32))
        assert out.tolist() == list(range(100, 132))
    """
    caps = capped(20 + megabytes, GIB // 2 + 4 * megabytes * 10**6)
    python(source, tmp_path / "large.ptx", f"k{count // 2}", env=ONE_THREAD, **caps)


def test_a_long_link_finds_its_conflict_at_the_end(cuda):
    link = ctypes.c_void_p()
    cuda.cuLinkCreate_v2(0, None, None, ctypes.byref(link))
    for index in [*range(20), 3]:
        text = (PTX_HEADER + entry(f"k{index}")).encode()
        cuda.cuLinkAddData_v2(link, 1, text, ctypes.c_size_t(len(text)), None, 0, None, None)
    assert cuda.lib.cuLinkComplete(link, ctypes.byref(ctypes.c_void_p()), None) == 300


@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4"])
@pytest.mark.parametrize("kind", ["arithmetic", "conditional barriers"])
def test_long_kernels_give_code_in_proportion(kind, target, tmp_path):
    """bench/compile_time.py has the times. The cap here is for compilers that go from seconds to many minutes."""
    sys.path.insert(0, str(ROOT / "bench"))
    from compile_time import FRAME, KINDS

    sizes = []
    shortest, piece = KINDS[kind]
    for count in (shortest, 5 * shortest):
        text = FRAME.format(body="\n".join(map(piece, range(count)))).replace(") {", ") .reqntid 256 {", 1)
        (tmp_path / "k.ptx").write_text(text)
        build(tmp_path / "pack", tmp_path / "k.ptx", target=target, **capped(120, 2 * GIB))
        sizes += [file.stat().st_size for file in (tmp_path / "pack/modules").iterdir()]
    assert sizes[0] < sizes[1] < 7 * sizes[0]


def launch_warp(functions, body, tmp_path):
    """What 32 threads leave in %out, which starts as their index."""
    (tmp_path / "k.ptx").write_text(kernel_with(f"mov.u32 %out, %t; {body}", functions))
    arguments = ("--kernel", "k", "--block", 32, "--param", "u32[32]")
    done = microcuda("launch", tmp_path / "k.ptx", *arguments, env=ONE_THREAD, **capped(60, 2 * GIB))
    return list(map(int, done.stdout.split(",")))


def test_a_tree_of_calls_is_not_copied_out(tmp_path):
    def level(n):
        return f"""
            .func (.reg .u32 r) f{n}(.reg .u32 x) {{
                .reg .pred p; .reg .u32 a;
                and.b32 a, x, 1; setp.eq.u32 p, a, 0; shr.u32 a, x, 1;
                @p bra even;
                call (r), f{n - 1}, (a); xor.b32 r, r, x; ret;
                even: add.u32 a, a, {n}; call (r), f{n - 1}, (a); add.u32 r, r, x;
            }}"""

    def expected(n, x):
        if n == 0:
            return x
        return expected(n - 1, x // 2) ^ x if x % 2 else expected(n - 1, x // 2 + n) + x

    depth = 40
    functions = ".func (.reg .u32 r) f0(.reg .u32 x) { mov.u32 r, x; }" + "".join(map(level, range(1, depth + 1)))
    body = f"call (%out), f{depth}, (%out);"
    assert launch_warp(functions, body, tmp_path) == [expected(depth, x) for x in range(32)]


def test_a_function_too_large_to_copy_may_have_more_variables_than_the_stack_limit(tmp_path):
    steps, calls = 1000, 60
    function = f"""
        .func (.reg .u32 r) large(.reg .u32 x) {{
            .local .align 4 .u32 words[1024]; .reg .u32 at;
            and.b32 at, x, 1023; st.local.u32 words[at], x;
            mov.u32 r, x; {"mad.lo.u32 r, r, 3, x;" * steps}
            ld.local.u32 at, words[at]; xor.b32 r, r, at;
        }}"""
    factor = sum(3**power for power in range(steps + 1))
    expected = list(range(32))
    for _ in range(calls):
        expected = [((x * factor ^ x) + 7) % 2**32 for x in expected]
    assert launch_warp(function, "call (%out), large, (%out); add.u32 %out, %out, 7;" * calls, tmp_path) == expected


@pytest.mark.parametrize(
    ("mode", "launches", "loads"),
    [
        ("cache", 10**6, 20),
        ("cache", 10**4, 10**4),
        ("pack", 10**4, 10**4),
        pytest.param("compiler", 2000, 2000, marks=pytest.mark.full),
    ],
)
def test_nothing_grows(mode, launches, loads, tmp_path):
    # More images than the loader keeps, so that each load maps code and each unload frees some.
    files = [tmp_path / f"{index}.ptx" for index in range(20)]
    text = (ROOT / "tests/hosts/kernels.ptx").read_text()
    for file in files:
        file.write_text(text[: text.index("// *out = ")] + f"// {file.name}")
    if mode == "pack":
        build(tmp_path / "pack", *files)
    settings = {"MICROCUDA_PACK": tmp_path / "pack"} if mode == "pack" else {}
    settings |= {"MICROCUDA_CACHE_DIR": "off"} if mode == "compiler" else {}
    growth = run(BUILD / "tests/host-endurance", launches, loads, *files, env=settings | {"MICROCUDA_THREADS": 2})
    heap_bytes, mapped_bytes, mappings, descriptors = map(int, growth.stdout.split())
    # There is room for what a thread sets up when it first happens to run a kernel, but not for the smallest block of
    # heap in each launch or load, nor for a page in each load.
    assert heap_bytes < 24 * max(launches, loads) + 20000 and mapped_bytes < 32 << 20
    assert mappings < 50 and descriptors == 0

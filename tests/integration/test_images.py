"""Textures and surfaces, in the ways that no recording of a GPU can check."""

import ctypes
import struct

import numpy as np
import pytest
from harness import PTX_HEADER, CudaError

FLOAT, BC1, NV12 = 0x20, 0x91, 0xB0
LAYERED, SPARSE = 1, 0x40
INVALID_PTX, NOT_SUPPORTED = 218, 801
RESULTS = "{%r0, %r1, %r2, %r3}"


def kernel(body, declarations=""):
    """Thread i runs `body` with handles[i] in %handle and stores four words."""
    return f"""{PTX_HEADER}{declarations}
    .visible .entry k(.param .u64 handles, .param .u64 out) {{
        .reg .pred %p; .reg .b32 %i, %r<4>; .reg .b64 %at, %handle;
        mov.u32 %i, %tid.x;
        ld.param.u64 %at, [handles]; mad.wide.u32 %at, %i, 8, %at; ld.global.u64 %handle, [%at];
        {body};
        ld.param.u64 %at, [out]; mad.wide.u32 %at, %i, 16, %at; st.global.v4.b32 [%at], {RESULTS};
    }}"""


def results(cuda, body, handles):
    out = np.zeros((len(handles), 4), np.uint32)
    cuda.run(kernel(body), "k", np.array(handles, np.uint64), out, block=len(handles))
    return out.tolist()


def new_array(cuda, width, height=0, depth=0, format=FLOAT, channels=1, flags=0):
    array = ctypes.c_uint64()
    cuda.cuArray3DCreate_v2(ctypes.byref(array), struct.pack("3Qi2I4x", width, height, depth, format, channels, flags))
    return array


def new_texture(cuda, array, address=(1, 1, 1), linear=0, flags=0):
    texture, sampling = ctypes.c_uint64(), struct.pack("4iI84x", *address, linear, flags)
    cuda.cuTexObjectCreate(ctypes.byref(texture), struct.pack("8xQ128x", array.value), sampling, None)
    return texture.value


def new_surface(cuda, array):
    surface = ctypes.c_uint64()
    cuda.cuSurfObjectCreate(ctypes.byref(surface), struct.pack("8xQ128x", array.value))
    return surface.value


def holding(cuda, word):
    array = new_array(cuda, 1, 1)
    cuda.cuMemcpyHtoA_v2(array, ctypes.c_size_t(0), struct.pack("I", word), ctypes.c_size_t(4))
    return array


def test_each_lane_may_use_its_own_texture(cuda):
    textures = [0] + [new_texture(cuda, holding(cuda, word)) for word in range(1, 5)]
    choices = [lane * lane % 5 for lane in range(45)]
    body = f"setp.ne.u32 %p, %i, 7; @%p tex.2d.v4.u32.f32 {RESULTS}, [%handle, {{0.5, 0.5}}]"
    found = results(cuda, "mov.b32 %r0, 99;" + body, [textures[choice] for choice in choices])
    assert [words[0] for words in found] == choices[:7] + [99] + choices[8:]


def test_queries_that_only_the_manual_defines(cuda):
    def ask(opcode, handle, *names):
        return results(cuda, ";".join(f"{opcode}.{n}.b32 %r{i}, [%handle]" for i, n in enumerate(names)), [handle])[0]

    array = new_array(cuda, 4, 4, 3, flags=LAYERED)
    texture = new_texture(cuda, array, address=(2, 3, 1), linear=1, flags=2)
    assert ask("txq", texture, "addr_mode_0", "addr_mode_1", "addr_mode_2", "filter_mode") == [1, 4, 3, 1]
    assert ask("txq", texture, "array_size", "normalized_coords", "num_mipmap_levels", "channel_order") == [3, 1, 0, 32]
    assert ask("suq", new_surface(cuda, array), "array_size", "channel_data_type", "memory_layout", "width") == [
        3,
        32,
        0,
        4,
    ]


def test_istypep_tells_the_kinds_apart(cuda):
    array, kinds = new_array(cuda, 4), ("texref", "surfref", "samplerref")
    body = ";".join(f"istypep.{kind} %p, %handle; selp.b32 %r{i}, 1, 0, %p" for i, kind in enumerate(kinds))
    found = results(cuda, body, [new_texture(cuda, array), new_surface(cuda, array), 0])
    assert [words[:3] for words in found] == [[1, 0, 0], [0, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize("options", [dict(format=BC1, channels=4), dict(format=NV12, channels=3), dict(flags=SPARSE)])
def test_unsupported_arrays_are_refused(cuda, options):
    with pytest.raises(CudaError) as refusal:
        new_array(cuda, 16, 16, **options)
    assert refusal.value.code == NOT_SUPPORTED


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (f"tex.2d.v4.f32.f32 {RESULTS}, [%handle, {{%r0, %r1}}], 0f3F000000", NOT_SUPPORTED),
        (f"tex.2d.v4.f32.f32 {RESULTS}, [%handle, %at, {{%r0, %r1}}]", NOT_SUPPORTED),
        (f"tex.2dms.v4.u32.s32 {RESULTS}, [%handle, {RESULTS}]", NOT_SUPPORTED),
        (f"tex.3d.v4.u32.s32 {RESULTS}, [%handle, {{%r0, %r1}}]", INVALID_PTX),
        (f"tex.cube.v4.u32.s32 {RESULTS}, [%handle, {RESULTS}]", INVALID_PTX),
        ("suld.b.1d.b32 %r0, [%handle, {%r0}]", INVALID_PTX),
    ],
)
def test_forms_that_cannot_run_are_refused(cuda, body, code):
    with pytest.raises(CudaError) as refusal:
        cuda.function(cuda.load(kernel(body)), "k")
    assert refusal.value.code == code


def test_destroying_everything_gives_the_memory_back(cuda):
    def free_bytes():
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
        return free.value

    before, array = free_bytes(), new_array(cuda, 2048, 2048)
    texture, surface = new_texture(cuda, array), new_surface(cuda, array)
    cuda.cuArrayDestroy(array)
    assert free_bytes() <= before - 4 * 2048 * 2048
    cuda.cuTexObjectDestroy(ctypes.c_uint64(texture))
    cuda.cuSurfObjectDestroy(ctypes.c_uint64(surface))
    assert free_bytes() == before

"""The histogram that every client computes, with the checks that they share."""

from pathlib import Path

import numpy as np

SOURCE = Path(__file__).with_name("histogram.cu").read_text()
VALUES = np.random.default_rng(8).integers(0, 256, 100_003, dtype=np.uint8)
BLOCKS, BINS = 12, 256


def verify(bins):
    np.testing.assert_array_equal(bins, np.bincount(VALUES, minlength=BINS))
    print("verified")


def ok(result):
    """Unpack what a cuda-bindings function returns."""
    status, *values = result
    assert status == 0, status
    return values[0] if len(values) == 1 else values


def compile_cubin(source):
    """Compile as applications do: to machine code, with no option that would keep the PTX."""
    from cuda.bindings import nvrtc

    program = ok(nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], []))
    ok(nvrtc.nvrtcCompileProgram(program, 1, [b"--gpu-architecture=sm_89"]))
    cubin = b" " * ok(nvrtc.nvrtcGetCUBINSize(program))
    ok(nvrtc.nvrtcGetCUBIN(program, cubin))
    return cubin

"""Neighbouring accesses of a thread move as one record. Each layout of records must still reach the right lanes."""

import numpy as np
import pytest
from harness import PTX_HEADER

THREADS, ACTIVE = 96, 77  # two whole warps and a part of one


def reversing_kernel(size, fields, stride, skew, order):
    """Copies each record with its fields reversed, taking them in `order`. A stride of None is the last argument."""
    place = f"mad.lo.u32 %at, %t, {'%stride' if stride is None else stride}, {skew}; mul.wide.u32 %offset, %at, {size};"
    loads = "".join(f"ld.global.u{8 * size} %v{index}, [%from+{index * size}];" for index in order)
    stores = "".join(f"st.global.u{8 * size} [%to+{index * size}], %v{fields - 1 - index};" for index in order)
    return f"""{PTX_HEADER}
    .entry copy(.param .u64 from, .param .u64 to, .param .u32 stride) {{
        .reg .b32 %t, %at, %stride; .reg .b64 %from, %to, %offset; .reg .b{max(8 * size, 16)} %v<{fields}>;
        .reg .pred %p;
        ld.param.u64 %from, [from]; ld.param.u64 %to, [to]; ld.param.u32 %stride, [stride];
        mov.u32 %t, %tid.x; setp.ge.u32 %p, %t, {ACTIVE}; @%p ret;
        {place} add.u64 %from, %from, %offset; add.u64 %to, %to, %offset;
        {loads} {stores}
        ret;
    }}"""


@pytest.mark.parametrize("size", [1, 2, 4, 8])
@pytest.mark.parametrize("fields", [2, 3, 4, 5, 6, 8, 11])
@pytest.mark.parametrize("layout", ["dense", "padded", "unknown"])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_each_thread_gets_its_own_record(cuda, size, fields, layout, is_shuffled):
    stride, skew = (fields, 0) if layout == "dense" else (fields + 1, 1)
    source = np.random.default_rng(fields).integers(0, 256, THREADS * stride * size, np.uint8).view(f"u{size}")
    target, expected = np.zeros_like(source), np.zeros_like(source)
    for start in range(skew, ACTIVE * stride, stride):
        expected[start : start + fields] = source[start : start + fields][::-1]

    order = np.random.default_rng(size).permutation(fields) if is_shuffled else range(fields)
    ptx = reversing_kernel(size, fields, None if layout == "unknown" else stride, skew, order)
    cuda.run(ptx, "copy", source, target, np.uint32(stride), block=THREADS)
    assert target.tolist() == expected.tolist()

"""Ways of running a gang that only some values or sizes take."""

import numpy as np
import pytest
from harness import PTX_HEADER


@pytest.mark.parametrize("kind", ["u64", "s64"])
@pytest.mark.parametrize("bits", [20, 52, 53, 64])  # up to 52, a gang divides in doubles
def test_long_division_is_exact(cuda, kind, bits):
    ptx = f"""{PTX_HEADER}
    .entry divide(.param .u64 pairs) {{
        .reg .b32 %t; .reg .b64 %pair, %a, %b, %quotient, %rest;
        ld.param.u64 %pair, [pairs]; mov.u32 %t, %tid.x; mad.wide.u32 %pair, %t, 16, %pair;
        ld.global.v2.u64 {{%a, %b}}, [%pair]; div.{kind} %quotient, %a, %b; rem.{kind} %rest, %a, %b;
        st.global.v2.u64 [%pair], {{%quotient, %rest}};
        ret;
    }}"""
    rng = np.random.default_rng(bits)
    dividends = rng.integers(1 << (bits - 1), 1 << bits, 1000, np.uint64)
    divisors = (dividends >> rng.integers(1, bits, 1000, np.uint64)) | np.uint64(1)
    dividends[::2] -= dividends[::2] % divisors[::2] + np.uint64(1)  # just short of a multiple
    pairs = np.stack([dividends, divisors], 1).view(np.uint64 if kind == "u64" else np.int64)
    expected = [[abs(a) // b * (1 if a > 0 else -1), abs(a) % b * (1 if a > 0 else -1)] for a, b in pairs.tolist()]
    cuda.run(ptx, "divide", pairs, block=1000)
    assert pairs.tolist() == expected


@pytest.mark.parametrize("skew", [0, 3])  # only whole lines go round the caches
def test_a_large_output_arrives_whole(cuda, skew):
    count = (1 << 23) + 5
    ptx = f"""{PTX_HEADER}
    .entry number(.param .u64 out) {{
        .reg .b32 %t, %i; .reg .b64 %out; .reg .pred %p;
        mov.u32 %t, %tid.x; mov.u32 %i, %ctaid.x; mad.lo.u32 %i, %i, 256, %t; setp.lt.u32 %p, %i, {count};
        ld.param.u64 %out, [out]; mad.wide.u32 %out, %i, 4, %out; @%p st.global.u32 [%out+{4 * skew}], %i;
        ret;
    }}"""
    out = np.zeros(count + 64, np.uint32)
    cuda.run(ptx, "number", out, grid=count // 256 + 1, block=256)
    assert np.array_equal(out, np.pad(np.arange(count, dtype=np.uint32), (skew, 64 - skew)))

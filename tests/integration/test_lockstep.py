"""Code that relies on a warp's lanes moving together, as PyCUDA's reductions do."""

import numpy as np
from harness import PTX_HEADER


def test_a_warp_sums_through_volatile_memory_without_barriers(device):
    steps = "".join(
        f"ld.volatile.shared.u32 %other, [%slot+{4 * distance}]; add.u32 %sum, %sum, %other;"
        "st.volatile.shared.u32 [%slot], %sum;"
        for distance in (32, 16, 8, 4, 2, 1)
    )
    ptx = f"""{PTX_HEADER}
    .entry total(.param .u64 result) {{
        .shared .align 4 .b8 sums[256];
        .reg .b32 %t, %slot, %sum, %other; .reg .b64 %address; .reg .pred %p;
        mov.u32 %t, %tid.x; mov.u32 %slot, sums; mad.lo.u32 %slot, %t, 4, %slot;
        mov.u32 %sum, %t; st.shared.u32 [%slot], %sum;
        bar.sync 0;
        setp.ge.u32 %p, %t, 32; @%p ret;
        {steps}
        ld.param.u64 %address, [result]; setp.eq.u32 %p, %t, 0; @%p st.global.u32 [%address], %sum;
        ret;
    }}"""
    result = np.zeros(1, np.uint32)
    device.run(ptx, "total", result, block=64)
    assert result[0] == sum(range(64))

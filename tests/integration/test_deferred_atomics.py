"""A worker may put off atomic operations, but only where the kernel cannot tell."""

import numpy as np
import pytest
from harness import PTX_HEADER

BLOCKS, THREADS = 40, 100
TOTAL = BLOCKS * THREADS


def kernel(body):
    """`body` has the thread's value in %value, the address of that in %own, and its counter's in %counter."""
    return f"""{PTX_HEADER}
    .entry k(.param .u64 values, .param .u64 counters, .param .u32 bins) {{
        .shared .align 8 .b8 sum[8];
        .reg .b32 %t, %i, %bins, %value, %seen; .reg .b64 %own, %counter, %wide; .reg .pred %p;
        ld.param.u64 %own, [values]; ld.param.u64 %counter, [counters]; ld.param.u32 %bins, [bins];
        mov.u32 %t, %tid.x; mov.u32 %i, %ctaid.x; mad.lo.u32 %i, %i, {THREADS}, %t;
        mad.wide.u32 %own, %i, 4, %own; ld.global.u32 %value, [%own]; cvt.u64.u32 %wide, %value;
        rem.u32 %i, %i, %bins; mad.wide.u32 %counter, %i, 8, %counter;
        {body}
        ret;
    }}"""


def run(device, body, bins):
    """The values before and after, and the counters."""
    before = np.random.default_rng(1).integers(0, 1 << 32, TOTAL, np.uint32)
    after, counters = before.copy(), np.zeros(bins, np.uint64)
    device.run(kernel(body), "k", after, counters, np.uint32(bins), grid=BLOCKS, block=THREADS)
    return before, after, counters


@pytest.mark.parametrize("bins", [1, 7, 1500])  # the last are more than the table holds
@pytest.mark.parametrize(
    ("instruction", "operation"),
    [
        ("add.u64 [%counter], %wide", np.add),
        ("max.u32 [%counter], %value", np.maximum),
        ("xor.b32 [%counter], %value", np.bitwise_xor),
    ],
)
def test_every_operation_arrives(cuda, instruction, operation, bins):
    values, _, counters = run(cuda, f"red.global.{instruction};", bins)
    expected = np.zeros(bins, np.uint64)
    operation.at(expected, np.arange(TOTAL) % bins, values)
    assert counters.tolist() == expected.tolist()


def test_a_thread_reads_what_it_has_added(cuda):
    body = "red.global.add.u32 [%counter], %value; ld.global.u32 %seen, [%counter]; st.global.u32 [%own], %seen;"
    values, seen, _ = run(cuda, body, TOTAL)
    assert seen.tolist() == values.tolist()


@pytest.mark.parametrize("later", ["st.global.u32 [%counter], 5;", "red.global.min.u32 [%counter], 5;"])
def test_a_later_write_stays_later(cuda, later):
    _, _, counters = run(cuda, f"red.global.add.u32 [%counter], 9; {later}", TOTAL)
    assert set(counters.tolist()) == {5}


def test_a_gather_reads_what_its_thread_has_added(cuda):
    body = """
        and.b32 %seen, %value, 1; mad.wide.u32 %counter, %seen, 4, %counter;
        red.global.add.u32 [%counter], %value; ld.global.u32 %seen, [%counter]; st.global.u32 [%own], %seen;"""
    values, seen, _ = run(cuda, body, TOTAL)
    assert seen.tolist() == values.tolist()


def test_a_generic_address_reaches_its_own_block(cuda):
    body = """
        st.shared.u32 [sum], 0; bar.sync 0; cvta.shared.u64 %wide, sum; setp.eq.u32 %p, %bins, 0;
        selp.u64 %wide, %counter, %wide, %p; red.add.u32 [%wide], 1; bar.sync 0;
        ld.shared.u32 %seen, [sum]; st.global.u32 [%own], %seen;"""
    _, seen, _ = run(cuda, body, 1)
    assert set(seen.tolist()) == {THREADS}


def test_a_barrier_publishes_what_an_exited_warp_added(cuda):
    body = """
        and.b32 %seen, %t, 96; mul.wide.u32 %wide, %seen, 8; sub.u64 %counter, %counter, %wide;
        setp.ne.u32 %p, %seen, 0; @%p bra WAIT;
        red.global.add.u32 [%counter], 9; ret;
        WAIT: bar.sync 0; ld.global.u32 %seen, [%counter]; st.global.u32 [%own], %seen;"""
    _, seen, _ = run(cuda, body, TOTAL)
    assert set(seen.reshape(BLOCKS, THREADS)[:, 32:].flat) == {9}

"""Ways of running a gang that only some values or sizes take."""

import numpy as np
import pytest
from harness import PTX_HEADER, ROOT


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


@pytest.mark.parametrize(("kind", "dtype"), [("u32", np.uint32), ("s32", np.int32)])
def test_division_by_a_uniform_number_is_exact(cuda, kind, dtype):
    ptx = f"""{PTX_HEADER}
    .entry divide(.param .u64 pairs, .param .u32 divisor) {{
        .reg .b32 %t, %a, %b, %quotient, %rest; .reg .b64 %pair;
        ld.param.u64 %pair, [pairs]; ld.param.u32 %b, [divisor]; mov.u32 %t, %tid.x; mad.wide.u32 %pair, %t, 8, %pair;
        ld.global.u32 %a, [%pair]; div.{kind} %quotient, %a, %b; rem.{kind} %rest, %a, %b;
        st.global.v2.u32 [%pair], {{%quotient, %rest}};
        ret;
    }}"""
    rng, limits = np.random.default_rng(3), np.iinfo(dtype)
    divisors = rng.integers(limits.min, limits.max, 200) >> rng.integers(0, 28, 200)
    for b in {1, 3, 49, limits.max, limits.min, *divisors.tolist()} - {0, -1}:
        multiples = np.append(rng.integers(limits.min, limits.max, 125), [limits.min, 0, limits.max]) // b * b
        pairs = np.add.outer(multiples, [-1, -1, 0, 0, 1, 1]).astype(dtype).reshape(-1, 2)
        rests = np.fmod(dividends := pairs[:, 0].astype(np.int64), b)
        cuda.run(ptx, "divide", pairs, dtype(b), block=len(pairs))
        assert pairs.T.tolist() == [((dividends - rests) // b).tolist(), rests.tolist()], b


@pytest.mark.parametrize("kind", ["u32", "u64"])
@pytest.mark.parametrize("share", [0.1, 0.6])  # on AVX2, a loop or a masked store
def test_a_conditional_store_leaves_other_elements_alone(cuda, kind, share):
    size = int(kind[1:]) // 8
    ptx = f"""{PTX_HEADER}
    .entry keep(.param .u64 in, .param .u64 out) {{
        .reg .pred %p; .reg .b32 %t; .reg .{kind} %value; .reg .b64 %in, %out;
        ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.u32 %t, %tid.x;
        mad.wide.u32 %in, %t, {size}, %in; mad.wide.u32 %out, %t, {size}, %out;
        ld.global.{kind} %value, [%in]; setp.ne.{kind} %p, %value, 0; @%p st.global.{kind} [%out], %value;
        ret;
    }}"""
    values = (np.arange(2, 1002) * (np.random.default_rng(4).random(1000) < share)).astype(f"u{size}")
    cuda.run(ptx, "keep", values, out := np.ones_like(values), block=1000)
    assert out.tolist() == np.maximum(values, 1).tolist()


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


@pytest.mark.parametrize("space", ["global", "shared"])
@pytest.mark.parametrize(("size", "stride"), [(1, 1), (1, 2), (1, 8), (2, 2), (2, 4)])
@pytest.mark.parametrize("skew", [0, 1, 3])  # in elements, from an aligned word
@pytest.mark.parametrize("index", ["u32", "s32"])
def test_small_elements_are_gathered_from_their_words(cuda, space, size, stride, skew, index):
    start = 1024 + size * skew
    look_up = {
        "global": f"mad.wide.{index} %at, %i, {stride}, %table; ld.global.s{8 * size} %i, [%at+{start}];",
        "shared": f"mov.u32 %w, copy; mad.lo.s32 %w, %i, {stride}, %w; ld.shared.s{8 * size} %i, [%w+{start}];",
    }
    ptx = f"""{PTX_HEADER}
    .entry look_up(.param .u64 table, .param .u64 items) {{
        .shared .align 8 .b8 copy[2048]; .reg .b32 %t, %i, %w; .reg .b64 %table, %item, %at, %eight;
        ld.param.u64 %table, [table]; ld.param.u64 %item, [items]; mov.u32 %t, %tid.x;
        mad.wide.u32 %at, %t, 8, %table; ld.global.u64 %eight, [%at];
        mov.u32 %w, copy; mad.lo.u32 %w, %t, 8, %w; st.shared.u64 [%w], %eight; bar.sync 0;
        mad.wide.u32 %item, %t, 4, %item; ld.global.u32 %i, [%item]; {look_up[space]} st.global.u32 [%item], %i;
        ret;
    }}"""
    rng = np.random.default_rng(stride)
    table = rng.integers(0, 256, 2048, np.uint8)
    items = rng.integers(-120 if index == "s32" else 0, 120, 256, np.int32)
    expected = table.view(f"i{size}")[(start + stride * items) // size]
    cuda.run(ptx, "look_up", table, items, block=256)
    assert items.tolist() == expected.tolist()


@pytest.mark.parametrize("active", [1, 31, 33, 63, 64, 100, 128])
def test_warps_that_run_as_a_pair_stay_distinct(cuda, active):
    ptx = f"""{PTX_HEADER}
    .entry pair(.param .u64 out) {{
        .reg .b32 %t, %lane, %warp, %count, %sum, %left; .reg .b64 %out, %own; .reg .pred %p, %more;
        ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mov.u32 %lane, %laneid; shr.u32 %warp, %t, 5;
        mov.u32 %sum, %warp; mov.u32 %left, %lane;
    again:
        add.u32 %sum, %sum, %t; setp.ne.u32 %more, %left, 0; sub.u32 %left, %left, 1; @%more bra again;
        setp.lt.u32 %p, %t, {active}; bar.red.popc.u32 %count, 0, %p; add.u32 %sum, %sum, %count;
        mad.wide.u32 %own, %t, 12, %out; @%p st.global.u32 [%own], %sum; @%p red.global.add.u32 [%out+4], %t;
        sub.u32 %left, %count, 1; setp.eq.u32 %p, %t, %left; @%p st.global.u32 [%out+8], %t;
        ret;
    }}"""
    cuda.run(ptx, "pair", out := np.zeros((128, 3), np.uint32), block=128)
    sums = [(t % 32 + 1) * t + t // 32 + active if t < active else 0 for t in range(128)]
    assert (out[:, 0].tolist(), *out[0, 1:]) == (sums, sum(range(active)), active - 1)


def test_each_warp_has_its_own_local_array(cuda):
    ptx = f"""{PTX_HEADER}
    .entry own(.param .u64 out) {{
        .local .u32 array[2]; .reg .b32 %t, %at, %value; .reg .b64 %out;
        mov.u32 %t, %tid.x; ld.param.u64 %out, [out]; mad.wide.u32 %out, %t, 4, %out; ld.global.u32 %value, [%out];
        mov.u32 %at, array; mad.lo.u32 %at, %value, 4, %at; st.local.u32 [array], 0; st.local.u32 [array+4], %t;
        ld.local.u32 %value, [%at]; st.global.u32 [%out], %value;
        ret;
    }}"""
    cuda.run(ptx, "own", out := np.ones(128, np.uint32), block=128)
    assert out.tolist() == list(range(128))


def test_lone_threads_walk_rows_of_every_length(cuda):
    rng = np.random.default_rng(1)
    rows = np.repeat(np.arange(128), np.arange(128) % 11)
    starts = np.searchsorted(rows, np.arange(129)).astype(np.int32)
    columns = rng.integers(0, 128, rows.size, np.int32)
    values, x = (rng.integers(-9, 9, count).astype(np.float32) for count in (rows.size, 128))
    levels, marks = rng.integers(0, 2, 128, np.int32), np.zeros(128, np.int32)
    spmv, bfs = ((ROOT / f"bench/kernels/{name}.ptx").read_text() for name in ("spmv", "bfs"))

    cuda.run(spmv, "spmv", np.int32(128), starts, columns, values, x, y := np.ones(128, np.float32), block=128)
    assert y.tolist() == np.bincount(rows, values * x[columns], 128).tolist()
    cuda.run(bfs, "bfs", np.int32(128), starts, columns, levels, marks, block=128)
    assert set(marks.nonzero()[0]) == set(columns[(levels[rows] == 1) & (levels[columns] == 0)])


@pytest.mark.parametrize("test", ["setp.ne.u32 %p, %left, 0; @%p", "setp.eq.u32 %p, %left, 0; @!%p"])
@pytest.mark.parametrize("growth", [0, 3])
def test_short_loops_of_lone_threads_end_with_their_own_values(cuda, test, growth):
    ptx = f"""{PTX_HEADER}
    .entry chase(.param .u64 table, .param .u64 out) {{
        .reg .pred %p; .reg .b32 %t, %left, %at, %step, %sum, %value; .reg .b64 %table, %out, %address;
        ld.param.u64 %table, [table]; ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mad.wide.u32 %out, %t, 12, %out;
        ld.global.u32 %at, [%out]; ld.global.u32 %step, [%out+4]; ld.global.u32 %sum, [%out+8];
        and.b32 %left, %sum, 3; setp.eq.u32 %p, %left, 0; @%p bra done;
    again:
        mov.u32 %value, %at;
        {"mad.wide.s32 %address, %value, 4, %table; ld.global.u32 %value, [%address];" * 3}
        add.u32 %sum, %sum, %value; add.u32 %at, %at, %step; add.u32 %step, %step, {growth};
        sub.u32 %left, %left, 1; {test} bra again;
    done:
        st.global.u32 [%out], %at; st.global.u32 [%out+4], %step; st.global.u32 [%out+8], %sum;
        ret;
    }}"""
    rng = np.random.default_rng(2)
    table = rng.permutation(256).astype(np.int32)
    out = rng.integers([100, -20, 0], [150, 20, 99], (128, 3), np.int32)
    expected = []
    for at, step, total in out.tolist():
        for _ in range(total & 3):
            at, step, total = at + step, step + growth, total + table[table[table[at]]]
        expected.append([at, step, total])
    cuda.run(ptx, "chase", table, out, block=128)
    assert out.tolist() == expected


@pytest.mark.parametrize("block", [(8, 3, 2), (16, 16, 1), (32, 2, 1), (16, 1, 1)])
@pytest.mark.parametrize("columns", [1, 7, 70])
def test_a_gang_that_spans_blocks_runs_each_thread_once(cuda, block, columns):
    ptx = f"""{PTX_HEADER}
    .entry mark(.param .u64 out) {{
        .reg .b32 %x, %y, %t, %b, %old; .reg .b64 %out;
        mov.u32 %t, %tid.z; mov.u32 %b, %ctaid.y; mad.lo.u32 %y, %b, {block[2]}, %t;
        mov.u32 %t, %tid.y; mad.lo.u32 %y, %y, {block[1]}, %t;
        mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mad.lo.u32 %x, %b, {block[0]}, %t;
        mad.lo.u32 %x, %y, {(columns + 8) * block[0]}, %x; ld.param.u64 %out, [out]; mad.wide.u32 %out, %x, 4, %out;
        mov.u32 %t, %laneid; mad.lo.u32 %t, %b, 32, %t; ld.global.u32 %old, [%out];
        mad.lo.u32 %old, %old, 10000, %t; st.global.u32 [%out], %old;
        ret;
    }}"""
    out = np.ones((5, block[2] * block[1], columns + 8, block[0]), np.uint32)
    _, row, column, x = np.indices(out.shape)
    expected = np.where(column < columns, 10000 + 32 * column + (row * block[0] + x) % 32, 1)
    cuda.run(ptx, "mark", out, grid=(columns, 5, 1), block=block)
    assert np.array_equal(out, expected)

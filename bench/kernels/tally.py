import numpy as np
from cases import Buffer, Launch, Output, blocks


def case(rng: np.random.Generator) -> list[Launch]:
    n, bins = 1_000_000, 24
    values = rng.integers(0, 1 << 32, n, dtype=np.uint32)
    sums = np.bincount(values % bins, values >> 24, bins)
    expected = np.append(sums, np.count_nonzero(values & 256)).astype(np.uint32)
    totals = Output(expected, initial=np.zeros_like(expected))
    return [Launch("tally", (blocks(n, 256),), (256,), [n, bins, Buffer(values), totals])]

import numpy as np
from cases import Buffer, Launch, Output, blocks


def case(rng: np.random.Generator) -> list[Launch]:
    n = 1_000_000
    degrees = rng.integers(1, 16, n)
    starts = np.concatenate([[0], degrees.cumsum()]).astype(np.int32)
    sources = np.repeat(np.arange(n), degrees)
    edges = ((sources + rng.integers(-3000, 3000, sources.size)) % n).astype(np.int32)
    levels = rng.integers(0, 4, n, dtype=np.int32)
    expected = np.full(n, -1, np.int32)
    expected[edges[(levels[sources] == 1) & (levels[edges] == 0)]] = 2
    args = [n, Buffer(starts), Buffer(edges), Buffer(levels), Output(expected)]
    return [Launch("bfs", (blocks(n, 256),), (256,), args)]

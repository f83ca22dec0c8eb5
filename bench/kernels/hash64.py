import numpy as np
from cases import Buffer, Launch, Output, blocks


def case(rng: np.random.Generator) -> list[Launch]:
    n, rounds, u = 1_000_000, 48, np.uint64
    keys = rng.integers(0, 1 << 64, n, dtype=u)
    state = keys
    for index in range(rounds):
        state = (state ^ (state >> u(29))) * u(0xD6E8FEB86659FD93) + keys
        state = (state << u(23) | state >> u(41)) ^ u(index)
    return [Launch("hash64", (blocks(n, 256),), (256,), [n, rounds, Buffer(keys), Output(state)])]

import numpy as np
from cases import Buffer, Launch, Output, blocks


def case(rng: np.random.Generator) -> list[Launch]:
    n, length = 20_000, 40
    a, b = rng.integers(0, 4, (2, n, length), dtype=np.uint8)
    row = [np.full(n, x, np.int32) for x in range(length + 1)]
    for y in range(length):
        above, row = row, [row[0] + 1]
        for x in range(length):
            row.append(np.minimum(np.minimum(above[x + 1], row[x]) + 1, above[x] + (a[:, y] != b[:, x])))
    return [Launch("edit_distance", (blocks(n, 128),), (128,), [n, length, Buffer(a), Buffer(b), Output(row[-1])])]

import numpy as np
from cases import Launch, Output, blocks


def case(_: np.random.Generator) -> list[Launch]:
    n = 200_000
    steps, left, values = np.zeros(n, np.int32), np.arange(1, n), np.arange(2, n + 1)
    while left.size:
        steps[left] += 1
        values = np.where(values & 1, 3 * values + 1, values // 2)
        left, values = left[values != 1], values[values != 1]
    return [Launch("collatz", (blocks(n, 256),), (256,), [n, Output(steps)])]

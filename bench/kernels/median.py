import numpy as np
from cases import Buffer, Launch, Output, blocks, uniform


def case(rng: np.random.Generator) -> list[Launch]:
    n, window = 400_000, 15
    signal = uniform(rng, n + window - 1)
    expected = np.median(np.lib.stride_tricks.sliding_window_view(signal, window), axis=1)
    return [Launch("median", (blocks(n, 128),), (128,), [n, window, Buffer(signal), Output(expected)])]

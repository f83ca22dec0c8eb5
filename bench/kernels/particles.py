import numpy as np
from cases import Buffer, Launch, Output, blocks, uniform


def case(rng: np.random.Generator) -> list[Launch]:
    n, dt = 2_000_000, 1 / 64  # a power of two, so that fusing changes nothing
    before = uniform(rng, (n, 8))
    after = before.copy()
    after[:, 5] -= dt * after[:, 6]
    after[:, :3] += dt * after[:, 3:6]
    after[after[:, 2] < 0, 2:6:3] *= -1
    return [Launch("particles", (blocks(n, 256),), (256,), [n, dt, Buffer(before), Output(after)])]

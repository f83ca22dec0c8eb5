import numpy as np
from cases import Buffer, Launch, Output, blocks, uniform


def case(rng: np.random.Generator) -> list[Launch]:
    n = 204
    cube = uniform(rng, (n, n, n))
    inner = (slice(1, -1),) * 3
    expected = np.zeros_like(cube)
    expected[inner] = sum(np.roll(cube, step, axis)[inner] for axis in range(3) for step in (1, -1)) - 6 * cube[inner]
    grid = (blocks(n, 8), blocks(n, 8), blocks(n, 4))
    return [Launch("stencil3d", grid, (8, 8, 4), [n, Buffer(cube), Output(expected, atol=1e-5)])]

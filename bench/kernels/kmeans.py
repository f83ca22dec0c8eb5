import numpy as np
from cases import Buffer, Launch, Output, blocks


def case(rng: np.random.Generator) -> list[Launch]:
    # Small whole coordinates, so that every distance is exact.
    n, count, dimensions = 100_000, 24, 16
    points, centres = (rng.integers(-99, 100, (rows, dimensions)).astype(np.float32) for rows in (n, count))
    nearest = ((centres * centres).sum(1) - 2 * points @ centres.T).argmin(1).astype(np.int32)
    args = [n, count, dimensions, Buffer(points), Buffer(centres), Output(nearest)]
    return [Launch("kmeans", (blocks(n, 256),), (256,), args)]

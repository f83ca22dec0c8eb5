import numpy as np
from cases import Buffer, Launch, Output, blocks, uniform


def case(rng: np.random.Generator) -> list[Launch]:
    n, cosine, sine = 2000, 123 / 128, 35 / 128  # short fractions, so that every coordinate is exact
    image = uniform(rng, (n, n))
    y, x = np.indices((n, n), np.float32) - n // 2
    u, v = x * cosine - y * sine + n // 2, x * sine + y * cosine + n // 2
    (a, column), (b, row) = np.modf(u), np.modf(v)
    corner = (row.astype(np.int32) * n + column.astype(np.int32)).clip(0, n * n - n - 2)
    upper, lower = ((1 - a) * image.take(at) + a * image.take(at + 1) for at in (corner, corner + n))
    inside = (u >= 0) & (v >= 0) & (u < n - 1) & (v < n - 1)
    expected = Output(np.where(inside, (1 - b) * upper + b * lower, np.float32(0)), atol=1e-5)
    return [Launch("rotate_image", (blocks(n, 16),) * 2, (16, 16), [n, cosine, sine, Buffer(image), expected])]

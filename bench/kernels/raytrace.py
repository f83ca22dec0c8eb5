import numpy as np
from cases import Buffer, Launch, Output, blocks, uniform


def case(rng: np.random.Generator) -> list[Launch]:
    width, height, count, bounces = 1024, 768, 24, 4
    spheres = np.column_stack([uniform(rng, (count, 3), -3.0, 3.0), uniform(rng, count, 0.3, 0.7)])
    centres, radii = spheres[:, :3].astype(np.float64), spheres[:, 3].astype(np.float64)

    y, x = np.divmod(np.arange(width * height), width)
    direction = np.column_stack([(x - width / 2) / height, (y - height / 2) / height, np.ones(x.size)])
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    origin = np.tile([0.0, 0.0, -6.0], (x.size, 1))
    pixels, light = np.arange(x.size), np.zeros(x.size)
    for bounce in range(bounces):
        nearest, hit = np.full(pixels.size, 1e9), np.full(pixels.size, -1)
        for index in range(count):
            towards = centres[index] - origin
            along = np.einsum("ij,ij->i", towards, direction)
            inside = radii[index] ** 2 - np.einsum("ij,ij->i", towards, towards) + along**2
            t = along - np.sqrt(np.maximum(inside, 0))
            closer = (inside > 0) & (t > 1e-2) & (t < nearest)
            nearest[closer], hit[closer] = t[closer], index
        missed = hit < 0
        light[pixels[missed]] += 0.6**bounce * (0.5 + 0.5 * direction[missed, 1])
        pixels, origin, direction, nearest, hit = (a[~missed] for a in (pixels, origin, direction, nearest, hit))
        origin = origin + nearest[:, None] * direction
        normal = (origin - centres[hit]) / radii[hit, None]
        facing = np.einsum("ij,ij->i", direction, normal)
        light[pixels] -= 0.3 * 0.6**bounce * facing
        direction = direction - 2 * facing[:, None] * normal

    # Each bounce off a curved mirror magnifies rounding, so a few grazing rays end elsewhere.
    image = Output(light.astype(np.float32), atol=1e-2, outliers=0.01)
    grid = (blocks(width, 16), blocks(height, 16))
    return [Launch("raytrace", grid, (16, 16), [width, height, count, bounces, Buffer(spheres), image])]

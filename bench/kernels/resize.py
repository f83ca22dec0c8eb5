import numpy as np
from cases import Image, Launch, Output, blocks


def resample(rows: np.ndarray, count: int) -> np.ndarray:
    """Linear interpolation to `count` rows."""
    position = np.clip((np.arange(count) + 0.5) * (len(rows) / count) - 0.5, 0, len(rows) - 1)
    lower = np.minimum(position.astype(int), len(rows) - 2)
    fraction = (position - lower).astype(np.float32)[:, None, None]
    return rows[lower] * (1 - fraction) + rows[lower + 1] * fraction


def case(rng: np.random.Generator) -> list[Launch]:
    width, height = 2560, 1440
    image = rng.integers(0, 256, (2160, 3840, 4), np.uint8)
    resized = resample(resample(image, height).swapaxes(0, 1), width).swapaxes(0, 1)
    expected = Output((resized + 0.5).astype(np.uint8), atol=1)
    steps = [image.shape[1] / width, image.shape[0] / height]
    grid = (blocks(width, 16), blocks(height, 16))
    return [Launch("resize", grid, (16, 16), [Image(image), width, height, *steps, expected])]

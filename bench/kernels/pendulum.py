import numpy as np
from cases import Buffer, Launch, Output, blocks


def force(position: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    return -position / (1 + position * position) - 0.1 * velocity - position * position * position


def case(rng: np.random.Generator) -> list[Launch]:
    n, steps, h = 100_000, 100, 1 / 64
    start = rng.uniform(-1, 1, n)
    position, velocity = start, np.zeros(n)
    for _ in range(steps):
        middle, speed = position + h / 2 * velocity, velocity + h / 2 * force(position, velocity)
        position, velocity = position + h * speed, velocity + h * force(middle, speed)
    return [Launch("pendulum", (blocks(n, 128),), (128,), [n, steps, Buffer(start), Output(position, atol=1e-12)])]

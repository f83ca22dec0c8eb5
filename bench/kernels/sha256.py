import numpy as np
from cases import Buffer, Launch, Output, blocks


def mix(x: np.ndarray, *rotations: int) -> np.ndarray:
    return np.bitwise_xor.reduce([x >> n | x << (32 - n) for n in rotations])


def case(rng: np.random.Generator) -> list[Launch]:
    n = 300_000
    constants = rng.integers(0, 1 << 32, 64, dtype=np.uint32)
    w = [np.arange(n, dtype=np.uint32) * (2 * j + 1) for j in range(16)]
    a, b, c, d, e, f, g, h = (np.full(n, start, np.uint32) for start in range(1, 9))
    for constant in constants:
        t = h + mix(e, 6, 11, 25) + (e & f ^ ~e & g) + constant + w[0]
        u = mix(a, 2, 13, 22) + (a & b ^ a & c ^ b & c)
        a, b, c, d, e, f, g, h = t + u, a, b, c, d + t, e, f, g
        w = [*w[1:], w[0] + (mix(w[1], 7, 18) ^ w[1] >> 3) + w[9] + (mix(w[14], 17, 19) ^ w[14] >> 10)]
    return [Launch("sha256", (blocks(n, 256),), (256,), [n, Buffer(constants), Output(a ^ e)])]

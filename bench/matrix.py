#!/usr/bin/env python3
"""Time an f16 mma GEMM, as a share of this machine's measured peak for f32 fused multiply-adds."""

import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from backends import Cuda

SOURCES = Path(__file__).with_name("matrix")
TILE = 64


def rate(work: Callable[[], int], clock: Callable[[], float]) -> float:
    """GFLOP/s of one run of `work`, which returns how many operations it did."""
    start = clock()
    return work() / (clock() - start) / 1e9


def peak_work(threads: int) -> Callable[[], int]:
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "peak.so"
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        subprocess.run([os.environ.get("CC", "clang-22"), *flags, SOURCES / "peak.c", "-o", library], check=True)
        spin = ctypes.CDLL(str(library)).spin
    spin.argtypes, spin.restype = [ctypes.c_long], ctypes.c_long
    pool = ThreadPoolExecutor(threads)
    return lambda: sum(pool.map(spin, [2_000_000] * threads))


def gemm_work(cuda: Cuda, size: int) -> Callable[[], int]:
    """Checks the kernel's answer first. The inputs are small integers, so it must be exact."""
    a, b = np.random.default_rng(0).integers(-4, 5, (2, size, size)).astype(np.float16)
    c = np.zeros((size, size), np.float32)
    cuda.load(SOURCES / "gemm.cu")
    buffers = [cuda.allocate(array.nbytes) for array in (a, b, c)]
    for buffer, array in zip(buffers, (a, b, c), strict=True):
        cuda.upload(buffer, array)
    launch = cuda.prepare("gemm", (size // TILE, size // TILE), (128,), [*buffers, size])

    def work() -> int:
        launch()
        cuda.finish()
        return 2 * size**3

    work()
    cuda.download(buffers[2], c)
    if not np.array_equal(c, a.astype(np.float32) @ b.astype(np.float32).T):
        sys.exit("the GEMM gave a wrong answer")
    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuda", required=True, metavar="LIBRARY", help="the libcuda.so.1 to time")
    parser.add_argument("--size", type=int, default=1024, help=f"rows and columns; a multiple of {TILE}")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for both measurements")
    parser.add_argument("--rounds", type=int, default=30, help="the two take turns, and the best of each counts")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU seconds, for a machine that is not idle")
    args = parser.parse_args()
    if args.size % TILE or min(args.size, args.threads, args.rounds) < 1:
        parser.error(f"the numbers must be positive, and --size a multiple of {TILE}")

    os.environ["MICROCUDA_THREADS"] = str(args.threads)
    works = gemm_work(Cuda(args.cuda), args.size), peak_work(args.threads)
    clock = time.process_time if args.cpu_time else time.perf_counter
    gemm, peak = np.max([[rate(work, clock) for work in works] for _ in range(args.rounds)], axis=0)
    print(f"{args.threads} threads: GEMM {gemm:.1f} GFLOP/s, FMA peak {peak:.1f} GFLOP/s, {gemm / peak:.0%} of peak")


if __name__ == "__main__":
    main()

"""Times the NVIDIA back end beside the vendor's driver alone, in one process and on the same buffers.

`scripts/test-gpu` runs this, with the settings that choose the back end and the pack.
"""

import argparse
import ctypes
import os
import runpy
import statistics
import sys
import time
from collections.abc import Callable
from ctypes import byref, c_float, c_void_p
from pathlib import Path

import numpy as np
from backends import Cuda
from cases import Buffer, Image

KERNELS = Path(__file__).with_name("kernels")
REPEATS = 20


class Gpu(Cuda):
    def __init__(self, library: str) -> None:
        super().__init__(library)
        self.stream = self.make("cuStreamCreate", 1)

    def make(self, function: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self._call(function, byref(handle), *arguments)
        return handle

    def load_seconds(self, source: Path) -> float:
        """Includes looking the kernels up, since loading is lazy."""
        text = source.read_bytes()
        names = [part.split(b"(")[0].strip() for part in text.split(b".entry")[1:]]
        begin = time.perf_counter()
        self._module = self.make("cuModuleLoadData", text)
        for name in names:
            self.make("cuModuleGetFunction", self._module, name)
        return time.perf_counter() - begin

    def timer(self, launches: list[tuple]) -> Callable[[], float]:
        """Gives a function that measures the microseconds of `launches`, by events around a graph of several."""
        steps = [self.prepare(*launch) for launch in launches]
        self._call("cuStreamBeginCapture_v2", self.stream, 0)
        for step in steps * REPEATS:
            step()
        graph, elapsed = c_void_p(), c_float()
        self._call("cuStreamEndCapture", self.stream, byref(graph))
        executable = self.make("cuGraphInstantiateWithFlags", graph, ctypes.c_uint64(0))
        start, end = self.make("cuEventCreate", 0), self.make("cuEventCreate", 0)

        def measure() -> float:
            self._call("cuEventRecord", start, self.stream)
            self._call("cuGraphLaunch", executable, self.stream)
            self._call("cuEventRecord", end, self.stream)
            self.finish()
            self._call("cuEventElapsedTime", byref(elapsed), start, end)
            return elapsed.value * 1e3 / REPEATS

        return measure

    def round_trip_timer(self, launches: list[tuple]) -> Callable[[], float]:
        """Gives a function that measures the microseconds of making `launches` and waiting for them."""
        steps = [*(self.prepare(*launch) for launch in launches), self.finish]

        def measure() -> float:
            begin = time.perf_counter()
            for step in steps:
                step()
            return (time.perf_counter() - begin) * 1e6

        return measure

    def launch_timer(self, helper: Path) -> Callable[[], float]:
        """Gives a function that measures the nanoseconds of a call of cuLaunchKernel."""
        cost = ctypes.CDLL(str(helper)).launchCost
        cost.restype = ctypes.c_double
        self.load(KERNELS / "saxpy.ptx")
        kernel = self.make("cuModuleGetFunction", self._module, b"saxpy")

        def measure() -> float:
            self.finish()
            nanoseconds = cost(self._lib.cuLaunchKernel, kernel, self.stream)
            assert nanoseconds > 0, "a launch failed"
            return nanoseconds

        return measure


def medians(timers: list[Callable[[], float]], rounds: int) -> list[float]:
    """The timers take turns, so that drift affects them alike."""
    samples = [[timer() for timer in timers] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def stage(gpu: Gpu, source: Path) -> list[tuple]:
    launches = runpy.run_path(str(source.with_suffix(".py")))["case"](np.random.default_rng(1))
    handles = {}
    for buffer in {arg for launch in launches for arg in launch.args if isinstance(arg, Buffer)}:
        handles[buffer] = gpu.image(buffer.data) if isinstance(buffer, Image) else gpu.allocate(buffer.data.nbytes)
        if not isinstance(buffer, Image):
            gpu.upload(handles[buffer], buffer.data)
    gpu.finish()
    return [(each.kernel, each.grid, each.block, [handles.get(arg, arg) for arg in each.args]) for each in launches]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="made by `scripts/test-gpu --prepare`")
    parser.add_argument("--overridden", metavar="KERNEL", help="time only this kernel, and expect it to be faster")
    args = parser.parse_args()
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    gpus = [Gpu("libcuda.so.1"), Gpu(str(args.folder / "lib/libcuda.so.1"))]
    first = [gpu.load_seconds(KERNELS / "saxpy.ptx") * 1e3 for gpu in gpus]
    print(f"{gpus[0].description}; each pair is the vendor's figure, then ours")
    print("first load, which starts the compiler or checks the whole pack: {:.2f} {:.2f} ms".format(*first))

    ratios, gains = [], []
    for source in sorted(KERNELS.glob(f"{args.overridden or '*'}.ptx")):
        loads = [gpu.load_seconds(source) * 1e3 for gpu in gpus]
        launches = stage(gpus[0], source)
        times = medians([gpu.timer(launches) for gpu in gpus], 31)
        if args.overridden:
            trips = medians([gpu.round_trip_timer(launches) for gpu in gpus], 301)
            print("launched and waited for each time: {:.1f} {:.1f} us".format(*trips))
        gpus[0].release()
        ratios.append(times[1] / times[0])
        if source.stem != "saxpy":  # its load was not cold
            gains.append(loads[0] / loads[1])
        print("{:<14} run {:8.2f} {:8.2f} us   load {:7.2f} {:5.2f} ms".format(source.stem, *times, *loads))
    if args.overridden:
        print(f"the override is {trips[0] / trips[1]:.2f} times as fast, and from a graph {1 / ratios[0]:.2f}")
        return trips[1] >= trips[0] or ratios[0] >= 1

    vendor, ours = medians([gpu.launch_timer(args.folder / "launch_cost.so") for gpu in gpus], 501)
    print(f"kernel time over the vendor's: {min(ratios):.3f} to {max(ratios):.3f} (goal: at most 1.02)")
    print(f"a launch: {vendor:.0f} {ours:.0f} ns (goal: at most 200 more)")
    print(f"loading: median {statistics.median(gains):.0f} times as fast, least {min(gains):.0f} (goal: 10)")
    return max(ratios) > 1.02 or ours - vendor > 200 or min(gains) < 10


if __name__ == "__main__":
    sys.exit(main())

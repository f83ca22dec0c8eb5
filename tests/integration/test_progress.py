"""Barriers, warps and waiting. Each scenario runs through the JIT and from a pack, on one worker and on several."""

import ctypes
import resource
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import CudaError, Driver, microcuda, nvcc, run


def zeros(count):
    return np.zeros(count, np.uint32)


class Scenarios:
    """Runs in a child process, where a hang or a fault costs only that."""

    def __init__(self, ptx):
        self.cuda = Driver()
        self.module = self.cuda.load(Path(ptx).read_text())

    def launch(self, name, *arguments, **shape):
        arguments = [np.uint32(value) if isinstance(value, int) else value for value in arguments]
        self.cuda.launch(self.cuda.function(self.module, name), *arguments, **shape)

    def barriers_under_branches_and_loops(self):
        for first, second in [(0, 0), (0, 1), (1, 0), (1, 1)]:
            self.launch("guarded_barriers", out := zeros(3 * 70), 3, 5, first, second, block=70)
            assert out.tolist() == [15, 15, 3] * 70

    def trip_counts_that_vary_by_thread(self):
        self.launch("uneven_trips", out := zeros(96), block=96)
        sums = [0] * 96
        for turn in range(3):
            trips = [range(turn * (1 + t % 5), (turn + 1) * (1 + t % 5)) for t in range(96)]
            sums = np.roll([sums[t] + sum(t + i for i in trips[t]) for t in range(96)], -1).tolist()
        assert out.tolist() == sums

    def exits_and_traps_near_barriers(self):
        self.launch("exits_near_barriers", out := zeros(128), 75, 1000, block=128)
        assert out.tolist() == [(74 - t) % 36 + 100 * (t % 36 == 0) for t in range(75)] + [0] * 53

    def one_thread_branches_stay_so(self):
        self.launch("one_thread_prints", grid=3, block=128)  # the parent reads the output

    def shuffles_read_before_they_write(self):
        values = np.arange(256, dtype=np.uint32) * 7
        self.launch("shuffles", out := zeros(512), values, block=256)
        assert out[:256].tolist() == [values[t + 16 if t % 32 < 16 else t] for t in range(256)]
        assert out[256:].tolist() == [values[t // 32 * 32 + 1] for t in range(256)]

    def a_lock_contended_within_a_warp(self):
        self.launch("lock_in_warp", zeros(1), totals := zeros(2), grid=4, block=80)
        assert totals.tolist() == [4 * sum(range(80)), 4 * (64 * 32 + 16 * 16)]

    def retry_loops_between_barriers(self):
        self.launch("retries_between_barriers", out := zeros(4), block=100)
        assert out.tolist() == [4950, 9900, 14850, 19800]

    def a_warp_polls_a_later_warp(self):
        self.launch("warp_polls_warp", out := zeros(1), block=160)
        assert out[0] == 43210

    def a_block_polls_an_earlier_block(self):
        self.launch("block_polls_block", sums := zeros(300), grid=300)
        assert sums.tolist() == np.cumsum(np.arange(1, 301)).tolist()

    def a_cooperative_grid_synchronises(self):
        values = np.arange(16 * 64, dtype=np.uint32)
        pointer, rounds = self.cuda.upload(values), ctypes.c_int(5)
        arguments = (ctypes.c_void_p * 2)(ctypes.addressof(pointer), ctypes.addressof(rounds))
        function = self.cuda.function(self.module, "grid_rotates")
        self.cuda.cuLaunchCooperativeKernel(function, 16, 1, 1, 64, 1, 1, 0, None, arguments)
        assert self.cuda.download(pointer, zeros(values.size)).tolist() == np.roll(values, -5 * 64).tolist()

    def big_frames_do_not_overflow(self):
        self.launch("big_frames", out := zeros(1024), 5, block=1024)
        assert out.tolist() == [2 * t for t in range(1024)]

    def a_deadlock_fails_the_launch(self):
        with pytest.raises(CudaError):
            self.launch("mismatched_waits", block=64)


# The one that faults is last.
SCENARIOS = [name for name in vars(Scenarios) if not name.startswith("_") and name != "launch"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("progress")
    source = Path(__file__).parent / "programs/progress.cu"
    nvcc("-arch=compute_89", "-ptx", "-w", source, "-o", folder / "progress.ptx")
    microcuda("pack", "build", folder / "progress.ptx", "-o", folder / "pack", "--target", "host")
    return folder


@pytest.fixture(scope="module", params=[("jit", 1), ("jit", 4), ("pack", 1), ("pack", 4)], ids=str)
def outcome(request, folder):
    mode, threads = request.param
    settings = {"MICROCUDA_THREADS": threads, "MICROCUDA_PACK": folder / "pack" if mode == "pack" else ""}

    def small_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))

    return run(sys.executable, __file__, folder / "progress.ptx", env=settings, check=False, preexec_fn=small_stack)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(outcome, scenario):
    assert f"passed {scenario}" in outcome.stdout.splitlines(), outcome.stderr


def test_each_block_prints_once(outcome):
    assert sorted(line for line in outcome.stdout.splitlines() if line.startswith("block")) == [
        f"block {index}" for index in range(3)
    ]


if __name__ == "__main__":
    scenarios = Scenarios(sys.argv[1])
    for name in SCENARIOS:
        getattr(scenarios, name)()
        print("passed", name, flush=True)

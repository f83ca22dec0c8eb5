#!/usr/bin/env python3
"""Run the fuzzers of the `sanitize` build: a few seconds each, the same every time, or else a long search."""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import seeds

HERE = Path(__file__).resolve().parent
QUICK_RUNS = {
    "ptx": 2500,
    "fatbin": 10000,
    "cubin": 5000,
    "executable": 10000,
    "manifest": 5000,
    "code_object": 1000,
    "recording": 1500,
    "snapshot": 400,
}
# An image may claim up to 2 GiB. The wall-clock limit is for hangs, and leaves room for a loaded machine.
LIMITS = ["-malloc_limit_mb=2100", "-rss_limit_mb=4000", "-timeout=600"]
# Compared values include addresses, so a run that learns from them cannot be repeated.
REPEATABLE = ["-seed=1", "-use_cmp=0", "-use_memmem=0", "-reload=0"]


def wait(process, seconds):
    """Return the CPU time that `process` took. If `seconds` is set, ask it to stop after that much."""
    while not (status := os.wait4(process.pid, os.WNOHANG if seconds else 0))[0]:
        time.sleep(1)
        ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
        if sum(map(int, ticks)) >= seconds * os.sysconf("SC_CLK_TCK"):
            os.kill(process.pid, signal.SIGUSR1)
    process.returncode = os.waitstatus_to_exitcode(status[1])
    return status[2].ru_utime + status[2].ru_stime


def fuzz(name, build, minutes, scratch):
    """Return whether the fuzzer found nothing."""
    toolkit = Path(re.search(r"^MICROCUDA_CUDA_ROOT:\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.M)[1])
    # A list, since the order of a folder's files would differ between machines.
    inputs = dict(enumerate(getattr(seeds, name)(toolkit)))
    for number, contents in inputs.items():
        (scratch / f"seed-{number}").write_bytes(contents)
    (scratch / "seeds").write_text(",".join(f"seed-{number}" for number in inputs))

    corpus = build / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    options = [corpus] if minutes else [*REPEATABLE, f"-runs={QUICK_RUNS[name]}"]
    if name == "ptx":
        (scratch / "words").write_text("".join(f'"{word}"\n' for word in seeds.ptx_words()))
        options += ["-dict=words", "-mutate_depth=2"]  # a text with more changes is hardly ever valid
    options += ["-seed_inputs=@seeds", f"-artifact_prefix={build}/{name}-", "-print_final_stats=1", "-close_fd_mask=3"]
    log = build / f"{name}.log"
    with log.open("w") as output:
        command = [build / "tests" / f"fuzz-{name}", *LIMITS, *options]
        # The search for leaks needs ptrace, which some containers forbid.
        environment = os.environ | ({} if minutes else {"ASAN_OPTIONS": "detect_leaks=0"})
        process = subprocess.Popen(command, cwd=scratch, env=environment, stdout=output, stderr=output)
        seconds = wait(process, 60 * minutes)

    report = log.read_text(errors="replace")
    runs = re.search(r"number_of_executed_units: (\d+)", report)
    if process.returncode or not runs:
        print(report[-8000:])
    outcome = "FAILED" if process.returncode or not runs else "nothing found"
    print(f"fuzz {name}: {runs[1] if runs else 0} inputs in {seconds:.0f} s of CPU time, {outcome}", flush=True)
    return outcome != "FAILED"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuzzer", nargs="*", help=f"run only these, of {', '.join(QUICK_RUNS)}")
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build-sanitize")
    parser.add_argument(
        "--minutes", type=float, default=0, help="of CPU time for each; BUILD/corpus keeps what they learn"
    )
    args = parser.parse_args()
    if set(args.fuzzer) - set(QUICK_RUNS):
        parser.error("no such fuzzer")
    with tempfile.TemporaryDirectory() as scratch:
        results = [fuzz(name, args.build.resolve(), args.minutes, Path(scratch)) for name in args.fuzzer or QUICK_RUNS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

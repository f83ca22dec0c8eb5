#!/usr/bin/env python3
"""Run the conformance suites against a build, and compare their failures with expected-failures.txt."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
LOWER_TARGETS = ["x86-64-v2", "x86-64-v3"]


def suites(build, full):
    """Yield (name, runner and its arguments, extra environment)."""
    library = ["--lib", build / "lib" / "libcuda.so.1"]
    patience = ["--timeout", "300"]
    uncached = {"MICROCUDA_CACHE_DIR": "off"}  # no kernel of the PTX suite is loaded twice
    yield "api", ["api/run.py", *library, *patience], {}
    yield "isa", ["isa/run.py", *library, *patience], uncached
    yield "arithmetic", ["isa/run.py", *library, *patience, "--cases", HERE / "arithmetic"], uncached
    yield "memory", ["isa/run.py", *library, *patience, "--cases", HERE / "memory"], uncached
    yield "texture", ["texture/run.py", *library, *patience], {}
    yield "texture-corners", ["texture/run.py", *library, *patience, "--cases", HERE / "texture/corner_cases"], {}
    yield "ffmpeg", ["ffmpeg/run.py", *library], {}
    yield "check", ["check/run.py", "--microcuda", build / "bin" / "microcuda", *patience], {}
    for target in LOWER_TARGETS if full else []:
        yield f"isa@{target}", ["isa/run.py", *library, *patience], uncached | {"MICROCUDA_TARGET": target}


def expected_failures():
    lines = [line.partition("#")[0].split() for line in (HERE / "expected-failures.txt").read_text().splitlines()]
    return {tuple(words) for words in lines if words}


def run_suite(name, command, environment, expected):
    """Return how many cases passed, failed, and failed as expected."""
    started = time.monotonic()
    result = subprocess.run(
        [sys.executable, HERE / command[0], *command[1:]],
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    totals = re.search(r"^(\d+) passed, (\d+) failed$", result.stdout, re.MULTILINE)
    failures = re.findall(r"^(FAIL (\S+?):?(?: .*)?\n(?:    .*\n)*)", result.stdout, re.MULTILINE)
    if not totals or int(totals[2]) != len(failures) or bool(result.returncode) != bool(failures):
        print(f"{result.stdout[-4000:]}\n{name}: the runner broke off, with status {result.returncode}")
        return 0, 1, 0

    known = {case for suite, case in expected if suite == name.partition("@")[0]}
    surprises = [report for report, case in failures if case not in known]
    print(*surprises, sep="", end="")
    for case in sorted(known - {case for _, case in failures}):
        print(f"{name}: {case} no longer fails; remove it from expected-failures.txt")
    counts = int(totals[1]), len(surprises), len(failures) - len(surprises)
    print("{}: {} right, {} wrong, {} known to differ ({:.0f} s)".format(name, *counts, time.monotonic() - started))
    sys.stdout.flush()
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="*", help="run only these")
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build")
    parser.add_argument("--full", action="store_true", help="also run the PTX suite on the lower x86-64 levels")
    args = parser.parse_args()
    chosen = [suite for suite in suites(args.build.resolve(), args.full) if suite[0] in (args.suite or suite[:1])]
    if not chosen:
        parser.error("no such suite")

    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("MICROCUDA_CACHE_DIR", cache)
        results = [run_suite(*suite, expected_failures()) for suite in chosen]
    passed, failed, _ = map(sum, zip(*results, strict=True))
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

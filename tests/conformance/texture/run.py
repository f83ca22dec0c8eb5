#!/usr/bin/env python3
"""Checks the textures, surfaces and arrays of a CUDA driver library against recorded hardware."""

import argparse
import fnmatch
import json
import os
import select
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import compare
import recording
import spec
from driver import Driver, DriverError
from execute import execute

HERE = Path(__file__).resolve().parent


def serve(args):
    """The worker process: reads case names and answers each with one line of JSON."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever the library prints must not mix with the replies
    seed, cases = spec.load_table(args.cases)
    cuda = None
    for line in sys.stdin:
        try:
            cuda = cuda or Driver(args.lib)
            reply = {"output": execute(cuda, cases[line.strip()], seed).hex()}
        except DriverError as error:
            reply = {"error": str(error), "tainted": cuda is not None}
        print(json.dumps(reply), file=replies, flush=True)


class Worker:
    """A child process that runs cases. It is replaced after a crash, a hang or a driver error."""

    def __init__(self, args):
        self.args, self.process = args, None

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process.stdin.close()
            self.process.stdout.close()
            self.process = None

    def _ask(self, name):
        self.process.stdin.write(name.encode() + b"\n")
        reply = b""
        while not reply.endswith(b"\n"):
            if not select.select([self.process.stdout], [], [], self.args.timeout)[0]:
                raise subprocess.TimeoutExpired(name, self.args.timeout)
            chunk = self.process.stdout.read(1 << 16)
            if not chunk:
                raise BrokenPipeError
            reply += chunk
        return json.loads(reply)

    def run(self, name):
        """Returns (output, None) or (None, reason)."""
        self.process = self.process or subprocess.Popen(
            [sys.executable, HERE / "run.py", "--worker", "--lib", self.args.lib, "--cases", self.args.cases],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        try:
            reply = self._ask(name)
        except subprocess.TimeoutExpired:
            reply = {"error": f"no answer within {self.args.timeout:g} s", "tainted": True}
        except BrokenPipeError:
            process = self.process
            self.stop()
            code = process.returncode
            return None, f"crashed ({signal.strsignal(-code) if code < 0 else f'exit status {code}'})"
        if reply.get("tainted"):
            self.stop()
        return (None, reply["error"]) if "error" in reply else (bytes.fromhex(reply["output"]), None)


def run_all(args, names):
    """Yields (output, reason) for each name, in order."""
    workers = {}

    def run_one(name):
        return workers.setdefault(threading.get_ident(), Worker(args)).run(name)

    try:
        with ThreadPoolExecutor(args.jobs) as pool:
            yield from pool.map(run_one, names)
    finally:
        for worker in workers.values():
            worker.stop()


def replay(args, seed, cases, names):
    """Yields (name, problems)."""
    recorded, tolerances = recording.load(args.cases), recording.load_tolerances(args.cases)
    for (output, reason), name in zip(run_all(args, names), names, strict=False):
        case = cases[name]
        mark, expected = recorded.get(name, (None, None))
        if reason:
            yield name, [reason]
        elif mark != spec.fingerprint(case, seed):
            yield name, ["this configuration has no recording"]
        else:
            tolerance = getattr(case, "loose", 0) or tolerances.get(name)
            yield name, compare.problems(case, seed, expected, output, tolerance)


def record(args, seed, cases, names):
    """Runs each case twice, in separate processes and opposite orders, and keeps those that agree."""
    recorded = {name: entry for name, entry in recording.load(args.cases).items() if name in cases}
    first = list(run_all(args, names))
    second = list(run_all(args, names[::-1]))[::-1]
    for name, (output, reason), again in zip(names, first, second, strict=False):
        if not reason and again != (output, None):
            reason = "unstable: two runs gave different outputs"
        if not reason:
            recorded[name] = spec.fingerprint(cases[name], seed), output
        yield name, [reason] if reason else []
    recording.save(args.cases, recorded)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lib", required=True, metavar="PATH", help="the driver library to test")
    parser.add_argument("--cases", default=str(HERE / "cases"), metavar="DIR", help="the case directory")
    parser.add_argument("--only", default="*", metavar="GLOB", help="run only matching family/case names")
    parser.add_argument("--record", action="store_true", help="record the outputs instead of checking them")
    parser.add_argument("--jobs", type=int, default=min(4, os.cpu_count() or 1), help="worker processes")
    parser.add_argument("--timeout", type=float, default=30, help="seconds allowed for one case")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if os.path.isfile(args.lib):
        args.lib = os.path.abspath(args.lib)
    if args.worker:
        return serve(args)

    seed, cases = spec.load_table(args.cases)
    names = [name for name in cases if fnmatch.fnmatchcase(name, args.only)]
    if not names:
        parser.error(f"no case matches {args.only}")
    failed = 0
    for name, problems in (record if args.record else replay)(args, seed, cases, names):
        if problems:
            failed += 1
            print(f"FAIL {name}", spec.describe(cases[name]), *problems, sep="\n    ", flush=True)
    print(f"{len(names) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Run Debian 12's unmodified ffmpeg (5.1) CUDA filters on a driver and compare with an H100's frames.

A case is a filter graph in cases.json; its recorded frames are in frames.zip. Filters that compute in
floating point may be off by one step, since PTX leaves fusion and approximate functions open.
"""

import argparse
import array
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path


def render(ffmpeg: str, lib: Path, graph: str) -> bytes:
    search = os.pathsep.join(filter(None, [str(lib.parent), os.environ.get("LD_LIBRARY_PATH")]))
    command = [ffmpeg, "-v", "error", "-nostdin", "-init_hw_device", "cuda=g", "-filter_hw_device", "g"]
    command += ["-filter_complex", graph, "-f", "rawvideo", "-"]
    done = subprocess.run(command, env={**os.environ, "LD_LIBRARY_PATH": search}, capture_output=True, timeout=120)
    if done.returncode or not done.stdout:
        raise RuntimeError(done.stderr.decode(errors="replace").strip().splitlines()[:1])
    return done.stdout


def samples(frames: bytes, graph: str) -> list[int]:
    if graph.endswith("p010le"):
        return [word >> 6 for word in array.array("H", frames)]
    return list(array.array("H", frames) if graph.endswith("16le") else frames)


def compare(got: list[int], expected: list[int], tolerance: int) -> None:
    if len(got) != len(expected):
        raise RuntimeError(f"{len(got)} samples, expected {len(expected)}")
    errors = [abs(a - b) for a, b in zip(got, expected, strict=False) if a != b]
    if max(errors, default=0) > tolerance:
        raise RuntimeError(f"{len(errors)} of {len(got)} samples differ, by up to {max(errors)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lib", type=Path, required=True, help="path of libcuda.so.1")
    parser.add_argument("--cases", type=Path, default=Path(__file__).parent)
    parser.add_argument("--ffmpeg", default="ffmpeg")
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    if not args.lib.is_file():
        parser.error(f"{args.lib} does not exist")
    cases = json.loads((args.cases / "cases.json").read_text())
    failed = 0
    with zipfile.ZipFile(args.cases / "frames.zip", "w" if args.record else "r", zipfile.ZIP_DEFLATED) as recorded:
        for name, case in cases.items():
            graph = case["graph"]
            try:
                frames = render(args.ffmpeg, args.lib.absolute(), graph)
                if args.record:
                    recorded.writestr(name, frames)
                else:
                    compare(samples(frames, graph), samples(recorded.read(name), graph), case["tolerance"])
            except (RuntimeError, subprocess.TimeoutExpired) as error:
                failed += 1
                print(f"FAIL {name}: {error}")
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Shows how CPU time and memory grow with a module: each step is measured again with ten times the kernels."""

import argparse
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HEADER = ".version 8.7\n.target sm_89\n.address_size 64\n"
KERNEL = """.global .u32 counter{0};
.visible .entry _Z6kernelILi{0:07}EEvv() .reqntid 32 {{ red.global.add.u32 [counter{0}], {0}; }}
"""


def launch_last(library: str, module_file: str, count: int) -> dict[str, float]:
    """The CPU time of each step, in seconds."""
    cuda, context, module, function = ctypes.CDLL(library), *(ctypes.c_void_p() for _ in range(3))

    def call(name: str, *arguments: object) -> float:
        begin = time.process_time()
        if code := getattr(cuda, name)(*arguments):
            raise RuntimeError(f"{name} returned {code}")
        return time.process_time() - begin

    def launch() -> float:
        return call("cuLaunchKernel", function, 1, 1, 1, 32, 1, 1, 0, None, None, None) + call("cuCtxSynchronize")

    call("cuInit", 0)
    call("cuCtxCreate_v2", ctypes.byref(context), 0, 0)
    name = f"_Z6kernelILi{count - 1:07}EEvv".encode()
    return {
        "load": call("cuModuleLoad", ctypes.byref(module), module_file.encode()),
        "look up and first launch": call("cuModuleGetFunction", ctypes.byref(function), module, name) + launch(),
        "1,000 more launches": sum(launch() for _ in range(1000)),
    }


def measure(command: list[str | Path], settings: dict[str, str]) -> tuple[str, float, float]:
    """Gives the command's output, its CPU time in ms and its peak memory in MB."""
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"{command} failed")
    return output, (usage.ru_utime + usage.ru_stime) * 1e3, usage.ru_maxrss / 1e3


def costs(build: Path, count: int, is_sealed: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        module, pack = Path(folder, "module.ptx"), Path(folder, "pack")
        with module.open("w") as file:
            file.write(HEADER)
            file.writelines(map(KERNEL.format, range(count)))
        found = {}
        if is_sealed:
            command: list[str | Path] = [
                build / "bin/microcuda",
                "pack",
                "build",
                module,
                "-o",
                pack,
                "--target",
                "host",
            ]
            _, found["build, ms"], found["build, MB"] = measure([*command, "--quiet"], {})
        settings = {"MICROCUDA_PACK": str(pack) if is_sealed else "", "MICROCUDA_CACHE_DIR": "off"}
        output, _, megabytes = measure([sys.executable, __file__, build, "--child", module, str(count)], settings)
    return (
        found | {f"{step}, ms": 1e3 * seconds for step, seconds in json.loads(output).items()} | {"run, MB": megabytes}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that has bin/ and lib/")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(launch_last(str(args.build / "lib/libcuda.so.1"), args.child[0], int(args.child[1]))))
        return
    for mode, count in (("JIT", 10000), ("pack", 100)):
        small, large = (costs(args.build, kernels, mode == "pack") for kernels in (count, 10 * count))
        print(f"{mode:<30} {count:8} {10 * count:8}  ratio")
        for step in small:
            print(f"  {step:<28} {small[step]:8.1f} {large[step]:8.1f} {large[step] / small[step]:6.1f}", flush=True)


if __name__ == "__main__":
    main()

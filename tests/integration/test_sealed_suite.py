"""The PTX suite from packs, which are built with no knowledge of the block shapes: here, and on aarch64 under qemu."""

import shutil
import sys

import pytest
from harness import LIBRARY, ROOT, run
from packing import build

SUITE = ROOT / "tests/conformance/isa/run.py"


def sample(pattern, stride):
    return run(sys.executable, SUITE, "--list", "--only", pattern).stdout.split()[::stride]


def assert_passes_sealed(cases, folder, target="host", interpreter=(sys.executable,), library=LIBRARY):
    selection = [word for case in cases for word in ("--only", case.replace("[", "[[]"))]
    run(sys.executable, SUITE, "--dump", folder / "ptx", *selection)
    build(folder / "microcuda-pack", folder / "ptx", target=target, timeout=3600)
    # The copy has a pack beside it and no compiler.
    result = run(*interpreter, SUITE, "--lib", shutil.copy(library, folder), "--timeout", 900, *selection, timeout=3600)
    assert result.stdout == f"{len(cases)} passed, 0 failed\n"


@pytest.mark.parametrize("stride", [12, pytest.param(1, marks=pytest.mark.full)])
def test_whole_programs(tmp_path, stride):
    assert_passes_sealed(sample("program/*", stride), tmp_path)


@pytest.mark.full
def test_a_sample_on_aarch64(tmp_path):
    run(ROOT / "scripts/build-aarch64", timeout=3600)
    sysroot, library = ROOT / "build-aarch64/sysroot", ROOT / "build-aarch64/lib/libcuda.so.1"
    emulated = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", sysroot, sysroot / "usr/bin/python3.11"]
    assert_passes_sealed(sample("*", 41), tmp_path, "aarch64", emulated, library)

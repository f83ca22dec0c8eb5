"""libcudart.so.13 as programs are built for it. What its functions do is tested by tests/conformance/runtime."""

import ctypes
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, cuda_root, microcuda, nvcc, run, with_nvcc_on_path

RUNTIME = BUILD / "lib" / "libcudart.so.13"
SQUARES = Path(__file__).parent / "programs" / "squares.cu"
SQUARES_OUTPUT = "cudaSuccess 966\n"
SUITE = ROOT / "tests" / "conformance" / "runtime"


def exports(library):
    return {line.split()[-1] for line in run("nm", "-D", "--defined-only", library).stdout.splitlines()}


def messages(result):
    return [line for line in result.stderr.splitlines() if line.startswith("microcuda:")]


def test_exports_are_the_vendors_under_its_version():
    undeclared = re.compile(r"libcudart|__cuda(GetProcAddress|RegisterHostVar|RegisterUnifiedTable)@")
    vendors = exports(cuda_root() / "lib64" / "libcudart.so.13")
    assert exports(RUNTIME) == {symbol for symbol in vendors if not undeclared.match(symbol)}


def test_graphics_interoperation_is_refused_by_name(capfd):
    runtime = ctypes.CDLL(str(RUNTIME))
    assert runtime.cudaGraphicsGLRegisterBuffer(None, 0, 0) == runtime.cudaGetLastError() == 801
    assert "cudaGraphicsGLRegisterBuffer is not supported" in capfd.readouterr().err


def test_a_static_runtime_is_told_the_cure_once(tmp_path):
    nvcc(SQUARES, "-o", tmp_path / "static")
    result = microcuda("run", "--", tmp_path / "static")
    assert result.stdout.startswith("cudaError")
    (message,) = messages(result)
    assert "-cudart shared" in message


def test_machine_code_alone_is_told_the_cure_once(tmp_path):
    nvcc(SQUARES, "-cudart", "shared", "-gencode", "arch=compute_89,code=sm_89", "-o", tmp_path / "cubin")
    result = microcuda("run", "--", tmp_path / "cubin")
    assert result.stdout == "cudaErrorNoKernelImageForDevice 0\n"
    (message,) = messages(result)
    assert "PTX" in message


@pytest.mark.full
def test_a_program_built_by_clang_beats_its_rpath(tmp_path):
    libraries = cuda_root() / "lib64"
    options = [f"--cuda-path={cuda_root()}", "--cuda-gpu-arch=sm_89", "--cuda-include-ptx=all", "-w"]
    linking = [f"-L{libraries}", "-lcudart", f"-Wl,--disable-new-dtags,-rpath,{libraries}"]
    run("clang++-22", "-x", "cuda", SQUARES, *options, *linking, "-o", tmp_path / "squares")
    assert microcuda("run", "--", tmp_path / "squares").stdout == SQUARES_OUTPUT


@pytest.mark.full
def test_an_unchanged_cmake_project_builds_and_runs(tmp_path):
    shutil.copy(SQUARES, tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\n"
        "project(Squares LANGUAGES CUDA)\n"
        "add_executable(squares squares.cu)\n"
        "set_target_properties(squares PROPERTIES CUDA_ARCHITECTURES 86-real CUDA_SEPARABLE_COMPILATION ON)\n"
    )
    env = with_nvcc_on_path()
    microcuda("run", "--", "cmake", "-G", "Ninja", "-B", "build", cwd=tmp_path, env=env)
    microcuda("run", "--", "cmake", "--build", "build", cwd=tmp_path, env=env)
    assert microcuda("run", "--", tmp_path / "build" / "squares").stdout == SQUARES_OUTPUT


@pytest.mark.full
def test_the_suite_passes_by_jit_and_from_a_pack_of_its_executables(tmp_path):
    suite = [sys.executable, SUITE / "run.py", "--lib-dir", RUNTIME.parent, "--build-dir", BUILD / "runtime"]
    suite += ["--nvcc", cuda_root() / "bin" / "nvcc", "--timeout", "600"]
    run(*suite, timeout=1800)
    microcuda("pack", "build", *(BUILD / "runtime").iterdir(), "-o", tmp_path / "pack", "--target", "host")
    run(*suite, env={"MICROCUDA_PACK": tmp_path / "pack"})

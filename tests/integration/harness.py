"""A small ctypes client of the driver API, and ways to run the command and child processes."""

import ctypes
import os
import pickle
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MICROCUDA_TEST_BUILD", ROOT / "build")).resolve()
LIBRARY = BUILD / "lib" / "libcuda.so.1"
COMMAND = BUILD / "bin" / "microcuda"
PTX_HEADER = ".version 8.7\n.target sm_89\n.address_size 64\n"


def run(*command, env=None, check=True, timeout=600, **options):
    """Run a program with `env` added to ours, capturing its output as text."""
    variables = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    result = subprocess.run(
        [str(word) for word in command], env=variables, capture_output=True, text=True, timeout=timeout, **options
    )
    if check:
        assert result.returncode == 0, f"{command} exited with {result.returncode}\n{result.stdout}{result.stderr}"
    return result


def microcuda(*arguments, **options):
    return run(COMMAND, *arguments, **options)


def python(source, *arguments, env=None, **options):
    """Run `source` in a process of its own, which can import this module."""
    env = {"PYTHONPATH": Path(__file__).parent, **(env or {})}
    return run(sys.executable, "-c", textwrap.dedent(source), *arguments, env=env, **options)


def cuda_root():
    """The CUDA toolkit that the build uses; it has bin/nvcc."""
    lines = (BUILD / "CMakeCache.txt").read_text().splitlines()
    return Path(next(line for line in lines if line.startswith("MICROCUDA_CUDA_ROOT:")).split("=", 1)[1])


def nvcc(*arguments, **options):
    return run(cuda_root() / "bin" / "nvcc", *arguments, **options)


def with_nvcc_on_path(*other_folders):
    """An `env` whose PATH starts with the toolkit's tools and those folders."""
    return {"PATH": os.pathsep.join(map(str, [cuda_root() / "bin", *other_folders, os.environ["PATH"]]))}


class CudaError(Exception):
    def __init__(self, call, code):
        super().__init__(f"{call} returned {code}")
        self.code = code


def _three(size):
    return (*size, 1, 1)[:3] if isinstance(size, tuple) else (size, 1, 1)


class Driver:
    """The library with its primary context current. `cuda.cuFoo(...)` raises CudaError; `cuda.lib.cuFoo` does not."""

    def __init__(self, library=LIBRARY):
        self.lib = ctypes.CDLL(str(library))
        self.context = ctypes.c_void_p()
        self.cuInit(0)
        self.cuDevicePrimaryCtxRetain(ctypes.byref(self.context), 0)
        self.cuCtxSetCurrent(self.context)

    def __getattr__(self, name):
        function = getattr(self.lib, name)

        def checked(*arguments):
            if code := function(*arguments):
                raise CudaError(name, code)

        return checked

    def reset(self):
        """Drop all memory, modules and sticky errors."""
        self.cuDevicePrimaryCtxReset_v2(0)
        self.cuDevicePrimaryCtxRetain(ctypes.byref(self.context), 0)
        self.cuCtxSetCurrent(self.context)

    def load(self, image):
        module = ctypes.c_void_p()
        self.cuModuleLoadData(ctypes.byref(module), image.encode() if isinstance(image, str) else image)
        return module

    def function(self, module, name):
        function = ctypes.c_void_p()
        self.cuModuleGetFunction(ctypes.byref(function), module, name.encode())
        return function

    def upload(self, array):
        pointer = ctypes.c_uint64()
        self.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(array.nbytes))
        self.cuMemcpyHtoD_v2(pointer, array.tobytes(), ctypes.c_size_t(array.nbytes))
        return pointer

    def download(self, pointer, array):
        self.cuMemcpyDtoH_v2(ctypes.c_void_p(array.ctypes.data), pointer, ctypes.c_size_t(array.nbytes))
        return array

    def launch(self, function, *arguments, grid=1, block=32, shared=0):
        """Launch and wait. Numpy arrays go to the device and are updated in place afterwards; numpy scalars, ctypes
        values and bytes are passed by value."""
        buffers = {index: self.upload(a) for index, a in enumerate(arguments) if isinstance(a, np.ndarray)}
        values = [ctypes.create_string_buffer(_bytes(buffers.get(index, a))) for index, a in enumerate(arguments)]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        self.cuLaunchKernel(function, *_three(grid), *_three(block), shared, None, pointers, None)
        self.cuCtxSynchronize()
        for index, pointer in buffers.items():
            self.download(pointer, arguments[index])
            self.cuMemFree_v2(pointer)

    def run(self, image, kernel, *arguments, **shape):
        """Load `image`, launch one kernel as `launch` does, and unload it."""
        module = self.load(image)
        self.launch(self.function(module, kernel), *arguments, **shape)
        self.cuModuleUnload(module)


def _bytes(value):
    return memoryview(value).tobytes()


class SealedDriver:
    """`Driver.run` through a pack built from the PTX alone, so with no knowledge of the block shape. A process has
    one pack for life, so each run is a child's."""

    CHILD = """
        import pathlib, pickle, sys
        from harness import CudaError, Driver
        file = pathlib.Path(sys.argv[1])
        ptx, kernel, arguments, shape = pickle.loads(file.read_bytes())
        try:
            Driver().run(ptx, kernel, *arguments, **shape)
            file.write_bytes(pickle.dumps((0, arguments)))
        except CudaError as error:
            file.write_bytes(pickle.dumps((error.code, arguments)))
    """

    def run(self, ptx, kernel, *arguments, **shape):
        with tempfile.TemporaryDirectory() as name:
            module, pack, exchange = (Path(name, file) for file in ("module.ptx", "pack", "exchange"))
            module.write_text(ptx)
            microcuda("pack", "build", module, "-o", pack, "--target", "host")
            values = [a.copy() if isinstance(a, np.ndarray) else _bytes(a) for a in arguments]
            exchange.write_bytes(pickle.dumps((ptx, kernel, values, shape)))
            child = python(self.CHILD, exchange, env={"MICROCUDA_PACK": pack})
            code, results = pickle.loads(exchange.read_bytes())
        print(child.stdout, end="")
        print(child.stderr, end="", file=sys.stderr)
        if code:
            raise CudaError("the sealed run", code)
        for argument, result in zip(arguments, results, strict=True):
            if isinstance(argument, np.ndarray):
                argument[...] = result

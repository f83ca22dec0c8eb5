#!/usr/bin/env python3
"""Launch one case through the driver API: host.py DIR/FAMILY/KERNEL

Loads DIR/FAMILY.ptx and calls the function KERNEL of DIR/FAMILY.py with a Gpu.
"""

import runpy
import sys
from array import array
from collections.abc import Iterable
from ctypes import CDLL, addressof, byref, c_float, c_int, c_size_t, c_uint64, c_void_p, memmove
from pathlib import Path
from typing import NamedTuple

CU_JIT_GENERATE_LINE_INFO = 13
CU_MEMHOSTALLOC_DEVICEMAP = 2

Shape = int | tuple[int, ...]


class Buffer(NamedTuple):
    address: int
    length: int
    code: str  # the element type, as the array module spells it

    @property
    def size(self) -> int:
        return self.length * array(self.code).itemsize

    def after(self, skipped: int) -> "Buffer":
        return Buffer(self.address + skipped * array(self.code).itemsize, self.length - skipped, self.code)


class Gpu:
    """One kernel, and the few driver calls that cases need. All work goes to the default stream."""

    def __init__(self, ptx: bytes, kernel: str) -> None:
        self.lib = CDLL("libcuda.so.1")
        self.module, self.kernel = c_void_p(), c_void_p()
        device, context = c_int(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxSetCurrent", context)
        option, value = c_int(CU_JIT_GENERATE_LINE_INFO), c_void_p(1)
        self.call("cuModuleLoadDataEx", byref(self.module), ptx, 1, byref(option), byref(value))
        self.call("cuModuleGetFunction", byref(self.kernel), self.module, kernel.encode())

    def call(self, name: str, *args: object) -> None:
        if status := getattr(self.lib, name)(*args):
            sys.exit(f"{name} returned {status}")

    def empty(self, length: int, code: str = "i", pooled: bool = False) -> Buffer:
        address, size = c_uint64(), c_size_t(length * array(code).itemsize)
        if pooled:
            self.call("cuMemAllocAsync", byref(address), size, None)
        else:
            self.call("cuMemAlloc_v2", byref(address), size)
        return Buffer(address.value, length, code)

    def zeros(self, length: int, code: str = "i") -> Buffer:
        buffer = self.empty(length, code)
        self.call("cuMemsetD8_v2", c_uint64(buffer.address), 0, c_size_t(buffer.size))
        return buffer

    def array(self, values: Iterable[float], code: str = "i", pooled: bool = False) -> Buffer:
        data = list(values)
        return self.write(self.empty(len(data), code, pooled), data)

    def pinned(self, values: Iterable[float], code: str = "i") -> Buffer:
        """Mapped host memory, filled by plain stores that the driver never sees."""
        data, host, address = array(code, values), c_void_p(), c_uint64()
        size = len(data) * data.itemsize
        self.call("cuMemHostAlloc", byref(host), c_size_t(size), CU_MEMHOSTALLOC_DEVICEMAP)
        memmove(host, data.tobytes(), size)
        self.call("cuMemHostGetDevicePointer_v2", byref(address), host, 0)
        return Buffer(address.value, len(data), code)

    def symbol(self, name: str, code: str = "i") -> Buffer:
        address, size = c_uint64(), c_size_t()
        self.call("cuModuleGetGlobal_v2", byref(address), byref(size), self.module, name.encode())
        return Buffer(address.value, size.value // array(code).itemsize, code)

    def write(self, buffer: Buffer, values: Iterable[float]) -> Buffer:
        data = array(buffer.code, values).tobytes()
        self.call("cuMemcpyHtoD_v2", c_uint64(buffer.address), data, c_size_t(len(data)))
        return buffer

    def clone(self, buffer: Buffer) -> Buffer:
        copy = self.empty(buffer.length, buffer.code)
        self.call("cuMemcpyDtoD_v2", c_uint64(copy.address), c_uint64(buffer.address), c_size_t(buffer.size))
        return copy

    def free(self, buffer: Buffer) -> None:
        self.call("cuMemFree_v2", c_uint64(buffer.address))

    def free_async(self, buffer: Buffer) -> None:
        self.call("cuMemFreeAsync", c_uint64(buffer.address), None)

    def launch(self, grid: Shape, block: Shape, *args: Buffer | float, shared: int = 0) -> None:
        """Queue the kernel. An int is passed as int, a float as float and a Buffer as its address."""
        values = [
            c_uint64(arg.address) if isinstance(arg, Buffer) else c_int(arg) if isinstance(arg, int) else c_float(arg)
            for arg in args
        ]
        pointers = (c_void_p * len(values))(*map(addressof, values))
        self.call("cuLaunchKernel", self.kernel, *xyz(grid), *xyz(block), shared, None, pointers, None)

    def expect(self, buffer: Buffer, values: Iterable[float]) -> None:
        """Exit with an error unless the buffer starts with these values."""
        expected = array(buffer.code, values)
        got = array(buffer.code, b"\xcd" * len(expected.tobytes()))
        size = c_size_t(len(got) * got.itemsize)
        self.call("cuCtxSynchronize")
        self.call("cuMemcpyDtoH_v2", c_void_p(got.buffer_info()[0]), c_uint64(buffer.address), size)
        for index, (a, b) in enumerate(zip(got, expected, strict=False)):
            if a != b:
                sys.exit(f"element {index} is {a}, expected {b}")


def xyz(shape: Shape) -> tuple[int, ...]:
    return (shape, 1, 1) if isinstance(shape, int) else (*shape, 1, 1)[:3]


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    family, kernel = Path(sys.argv[1]).parent, Path(sys.argv[1]).name
    gpu = Gpu(family.with_suffix(".ptx").read_bytes(), kernel)
    runpy.run_path(str(family.with_suffix(".py")))[kernel](gpu)
    gpu.call("cuCtxSynchronize")


if __name__ == "__main__":
    main()

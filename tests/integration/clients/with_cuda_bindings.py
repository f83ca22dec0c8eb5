import ctypes

import numpy as np
from cuda.bindings import driver
from problem import BINS, BLOCKS, SOURCE, VALUES, compile_cubin, ok, verify

ok(driver.cuInit(0))
context = ok(driver.cuCtxCreate(None, 0, ok(driver.cuDeviceGet(0))))
module = ok(driver.cuModuleLoadData(compile_cubin(SOURCE)))
kernel = ok(driver.cuModuleGetFunction(module, b"histogram"))
stream = ok(driver.cuStreamCreate(0))

result = np.empty(BINS, np.uint32)
values, bins = (ok(driver.cuMemAlloc(array.nbytes)) for array in (VALUES, result))
ok(driver.cuMemcpyHtoDAsync(values, VALUES, VALUES.nbytes, stream))
ok(driver.cuMemsetD32Async(bins, 0, BINS, stream))
arguments = (values, VALUES.size, bins), (None, ctypes.c_int, None)
ok(driver.cuLaunchKernel(kernel, BLOCKS, 1, 1, BINS, 1, 1, 0, stream, arguments, 0))
ok(driver.cuMemcpyDtoHAsync(result, bins, result.nbytes, stream))
ok(driver.cuStreamSynchronize(stream))
ok(driver.cuCtxDestroy(context))
verify(result)

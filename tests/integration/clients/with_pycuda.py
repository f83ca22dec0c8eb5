import numpy as np
import pycuda.autoinit  # noqa: F401
from problem import BINS, BLOCKS, SOURCE, VALUES, verify
from pycuda import gpuarray
from pycuda.compiler import SourceModule

histogram = SourceModule(SOURCE, no_extern_c=True).get_function("histogram")
bins = gpuarray.zeros(BINS, np.uint32)
histogram(gpuarray.to_gpu(VALUES), np.int32(VALUES.size), bins, grid=(BLOCKS, 1), block=(BINS, 1, 1))
assert gpuarray.sum(bins).get() == VALUES.size
verify(bins.get())

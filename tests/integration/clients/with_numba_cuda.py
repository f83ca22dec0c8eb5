import numpy as np
from numba import cuda
from problem import BINS, BLOCKS, VALUES, verify


@cuda.jit
def histogram(values, bins):
    local = cuda.shared.array(BINS, np.uint32)
    local[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(local, values[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(bins, cuda.threadIdx.x, local[cuda.threadIdx.x])


bins = cuda.to_device(np.zeros(BINS, np.uint32))
histogram[BLOCKS, BINS](cuda.to_device(VALUES), bins)
assert cuda.reduce(lambda a, b: a + b)(bins) == VALUES.size
verify(bins.copy_to_host())

import numpy as np
from cuda.core import Device, LaunchConfig, LegacyPinnedMemoryResource, Program, ProgramOptions, launch
from problem import BINS, BLOCKS, SOURCE, VALUES, verify

device = Device()
device.set_current()
stream = device.create_stream()
kernel = Program(SOURCE, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin").get_kernel("histogram")

pinned = LegacyPinnedMemoryResource()
source, result = pinned.allocate(VALUES.nbytes), pinned.allocate(4 * BINS)
np.from_dlpack(source).view(np.uint8)[:] = VALUES
values, bins = (device.allocate(buffer.size, stream=stream) for buffer in (source, result))
values.copy_from(source, stream=stream)
bins.fill(0, stream=stream)
launch(stream, LaunchConfig(grid=BLOCKS, block=BINS), kernel, values, np.int32(VALUES.size), bins)
bins.copy_to(result, stream=stream)
stream.sync()
verify(np.from_dlpack(result).view(np.uint32))

"""Gets memory in each of the driver's ways, and touches it rightly or wrongly.

Each scenario launches kernels of its own name, so that one process serves them all."""

import struct
from ctypes import addressof, byref, c_size_t, c_uint64, c_void_p, create_string_buffer

from harness import PTX_HEADER, Driver

BYTES = 128  # what a launch touches
GRANULE = 2 << 20
KERNEL = """
.entry {}(.param .u64 p, .param .u32 writes) {{
    .reg .b64 a, o; .reg .b32 t, w; .reg .pred q;
    ld.param.u64 a, [p]; ld.param.u32 w, [writes]; mov.u32 t, %tid.x; mad.wide.u32 a, t, 4, a; setp.ne.u32 q, w, 0;
    @q st.u32 [a], t;
    @!q ld.u32 t, [a];
}}
"""
SCENARIOS = {}


def expect(kind):
    def register(scenario):
        SCENARIOS[scenario.__name__] = (kind, scenario)

    return register


class Gpu(Driver):
    kernel = None

    def __init__(self):
        super().__init__()
        self.stream = self.make(self.cuStreamCreate, 0, kind=c_void_p)

    def make(self, call, *arguments, kind=c_uint64):
        result = kind()
        call(byref(result), *arguments)
        return result

    def allocate(self, size=BYTES):
        return self.make(self.cuMemAlloc_v2, c_size_t(size))

    def pooled(self):
        return self.make(self.cuMemAllocAsync, c_size_t(BYTES), self.stream)

    def clear(self, pointer, size=BYTES):
        self.cuMemsetD8Async(pointer, 0, c_size_t(size), self.stream)
        return pointer

    def read(self, pointer, offset=0, writes=0):
        values = [c_uint64(pointer.value + offset), c_uint64(writes)]
        arguments = (c_void_p * 2)(*map(addressof, values))
        self.cuLaunchKernel(self.kernel, 1, 1, 1, 32, 1, 1, 0, self.stream, arguments, None)

    def write(self, pointer, offset=0):
        self.read(pointer, offset, writes=1)

    def replay(self, work, times=1):
        self.cuStreamBeginCapture_v2(self.stream, 2)
        result = work()
        graph = c_void_p()
        self.cuStreamEndCapture(self.stream, byref(graph))
        executable = self.make(self.cuGraphInstantiateWithFlags, graph, c_uint64(0), kind=c_void_p)
        for _ in range(times):
            self.cuGraphLaunch(executable, self.stream)
        return result

    def physical(self):
        return self.make(self.cuMemCreate, c_size_t(GRANULE), struct.pack("4i16x", 1, 0, 1, 0), c_uint64(0))

    def mapped(self, *handles):
        size = c_size_t(len(handles) * GRANULE)
        start = self.make(self.cuMemAddressReserve, size, c_size_t(0), c_uint64(0), c_uint64(0))
        for index, handle in enumerate(handles):
            self.cuMemMap(c_uint64(start.value + index * GRANULE), c_size_t(GRANULE), c_size_t(0), handle, c_uint64(0))
        self.cuMemSetAccess(start, size, struct.pack("3i", 1, 0, 3), c_size_t(1))
        return start


@expect("uninitialised")
def short_memset(gpu):
    gpu.read(gpu.clear(gpu.allocate(), BYTES - 1))


@expect("uninitialised")
def padding_of_rows(gpu):
    pointer = gpu.allocate()
    gpu.cuMemsetD2D8_v2(pointer, c_size_t(64), 0, c_size_t(60), c_size_t(2))
    gpu.read(pointer)


@expect("uninitialised")
def copy_of_the_unwritten(gpu):
    copy = gpu.allocate()
    gpu.cuMemcpyDtoD_v2(copy, gpu.clear(gpu.allocate(), 64), c_size_t(BYTES))
    gpu.read(copy)


@expect(None)
def copy_of_the_written_half(gpu):
    source, copy = gpu.allocate(2 * BYTES), gpu.allocate(2 * BYTES)
    gpu.write(source, BYTES)
    gpu.cuMemcpyDtoD_v2(copy, source, c_size_t(2 * BYTES))
    gpu.read(copy, BYTES)


@expect(None)
def large_copy_in_pieces(gpu):
    pointer, size = gpu.allocate(1 << 20), (1 << 20) - 4
    gpu.cuMemcpyHtoDAsync_v2(pointer, bytes(size), c_size_t(size), gpu.stream)
    gpu.read(pointer, size - BYTES)


@expect(None)
def written_by_stream_values(gpu):
    pointer = gpu.allocate()
    for offset in range(0, BYTES, 8):
        gpu.cuStreamWriteValue64_v2(gpu.stream, c_uint64(pointer.value + offset), c_uint64(1), 0)
    gpu.read(pointer)


@expect("uninitialised")
def pool_block_is_fresh_again(gpu):
    gpu.cuMemFreeAsync(gpu.clear(gpu.pooled()), gpu.stream)
    gpu.read(gpu.pooled())


@expect(None)
def pool_free_queued_behind_launch(gpu):
    for _ in range(50):
        pointer = gpu.pooled()
        gpu.write(pointer)
        gpu.read(pointer)
        gpu.cuMemFreeAsync(pointer, gpu.stream)


@expect(None)
def managed_counts_as_written(gpu):
    gpu.read(gpu.make(gpu.cuMemAllocManaged, c_size_t(BYTES), 1))


@expect("out-of-bounds")
def managed_overrun(gpu):
    gpu.write(gpu.make(gpu.cuMemAllocManaged, c_size_t(BYTES), 1), 4)


@expect("use-after-free")
def pinned_freed(gpu):
    pointer = gpu.make(gpu.cuMemHostAlloc, c_size_t(BYTES), 2)
    gpu.cuMemFreeHost(pointer)
    gpu.read(pointer)


def registered(gpu, *sizes):
    gpu.buffer = create_string_buffer(4 * BYTES)
    start = (addressof(gpu.buffer) + 15) // 16 * 16
    for index, size in enumerate(sizes):
        gpu.cuMemHostRegister_v2(c_void_p(start + sum(sizes[:index])), c_size_t(size), 2)
    gpu.write(c_uint64(start))
    for index in range(len(sizes)):
        gpu.cuMemHostUnregister(c_void_p(start + sum(sizes[:index])))


@expect("out-of-bounds")
def registered_overrun(gpu):
    registered(gpu, BYTES - 4)


@expect(None)
def registered_in_two_parts(gpu):
    registered(gpu, 64, 64)


@expect(None)
def mappings_side_by_side(gpu):
    pointer = gpu.clear(gpu.mapped(gpu.physical(), gpu.physical()), 2 * GRANULE)
    gpu.read(pointer, GRANULE - 64)


@expect(None)
def written_through_an_alias(gpu):
    memory = gpu.physical()
    gpu.clear(gpu.mapped(memory), GRANULE)
    gpu.read(gpu.mapped(memory))


@expect("uninitialised")
def mapping_unwritten(gpu):
    gpu.read(gpu.mapped(gpu.physical()))


@expect("use-after-free")
def mapping_unmapped(gpu):
    pointer = gpu.mapped(gpu.physical())
    gpu.cuMemUnmap(pointer, c_size_t(GRANULE))
    gpu.write(pointer)


@expect(None)
def graph_clears_and_reads(gpu):
    def work():
        pointer = gpu.clear(gpu.pooled())
        gpu.read(pointer)
        gpu.cuMemFreeAsync(pointer, gpu.stream)

    gpu.replay(work, times=20)


@expect("uninitialised")
def graph_memory_unwritten(gpu):
    gpu.replay(lambda: gpu.read(gpu.pooled()))


@expect("use-after-free")
def graph_memory_freed(gpu):
    def work():
        pointer = gpu.clear(gpu.pooled())
        gpu.cuMemFreeAsync(pointer, gpu.stream)
        return pointer

    gpu.read(gpu.replay(work))


@expect("use-after-free")
def graph_outlives_its_buffer(gpu):
    pointer = gpu.allocate()
    gpu.replay(lambda: (gpu.write(pointer), gpu.cuMemFree_v2(pointer)))


@expect(None)
def free_queued_behind_conditional_body(gpu):
    graph = gpu.make(gpu.cuGraphCreate, 0, kind=c_void_p)
    condition = gpu.make(gpu.cuGraphConditionalHandleCreate, graph, gpu.context, 1, 1)
    node = create_string_buffer(struct.pack("i12xQiIQQ", 13, condition.value, 0, 1, 0, gpu.context.value), 256)
    gpu.make(gpu.cuGraphAddNode_v2, graph, None, None, c_size_t(0), node)
    body = c_void_p.from_address(c_void_p.from_buffer(node, 32).value)
    pointer, gate = gpu.pooled(), gpu.make(gpu.cuMemHostAlloc, c_size_t(8), 2)
    gpu.cuStreamBeginCaptureToGraph(gpu.stream, body, None, None, c_size_t(0), 2)
    gpu.write(pointer)
    gpu.cuStreamEndCapture(gpu.stream, byref(c_void_p()))
    executable = gpu.make(gpu.cuGraphInstantiateWithFlags, graph, c_uint64(0), kind=c_void_p)
    gpu.cuStreamWaitValue64_v2(gpu.stream, gate, c_uint64(1), 1)
    gpu.cuGraphLaunch(executable, gpu.stream)
    gpu.cuMemFreeAsync(pointer, gpu.stream)
    c_uint64.from_address(gate.value).value = 1


if __name__ == "__main__":
    gpu = Gpu()
    module = gpu.load(PTX_HEADER + "".join(map(KERNEL.format, SCENARIOS)))
    for name, (_, scenario) in SCENARIOS.items():
        gpu.kernel = gpu.function(module, name)
        scenario(gpu)
        gpu.cuCtxSynchronize()
    print("finished")

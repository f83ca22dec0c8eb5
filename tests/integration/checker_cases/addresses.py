from ctypes import addressof, c_int


def aim(gpu, start, target):
    return gpu.array([(target.address - start.address) // 4], "q")


def far_into_neighbour(gpu):
    data, victim = gpu.zeros(64), gpu.zeros(64)
    gpu.launch(1, 32, data, aim(gpu, data, victim.after(16)))


def far_from_table(gpu):
    row, victim = gpu.zeros(64), gpu.zeros(64)
    gpu.launch(1, 32, gpu.array([row.address, row.address + 4], "Q"), aim(gpu, row, victim))


def swapped_buffers_overrun(gpu):
    gpu.launch(1, 32, 3, gpu.empty(32))


def constant_into_next(gpu):
    gpu.launch(1, 4, 1, gpu.empty(8))


def unused_load(gpu):
    gpu.launch(1, 32, gpu.zeros(31))


def vector_over_the_end(gpu):
    gpu.launch(1, 32, gpu.zeros(127), gpu.empty(128))


def wide_atomic_misaligned(gpu):
    gpu.launch(1, 1, gpu.zeros(4))


def float_atomic_past_end(gpu):
    gpu.launch(1, 32, gpu.zeros(31))


def static_into_dynamic(gpu):
    gpu.launch(1, 32, 1, gpu.empty(32), shared=128)


def generic_shared_in_callee(gpu):
    gpu.launch(1, 32, 1, gpu.empty(32))


def generic_local_in_callee(gpu):
    gpu.launch(1, 32, 9, gpu.empty(32))


def recursion_past_end(gpu):
    gpu.launch(1, 2, gpu.zeros(4), 4, gpu.empty(2))


def inlined_three_deep(gpu):
    gpu.launch(1, 32, gpu.zeros(32))


def host_pointer(gpu):
    pageable = (c_int * 32)()
    gpu.launch(1, 32, gpu.array([addressof(pageable)], "Q"))
    gpu.call("cuCtxSynchronize")


def pointers_outside_their_arrays(gpu):
    out = gpu.empty(32)
    gpu.launch(1, 32, gpu.array(range(32)).after(-1), out.after(32))
    gpu.expect(out, reversed(range(32)))


def reached_by_distance(gpu):
    out = gpu.empty(32)
    gpu.launch(1, 32, gpu.empty(32), out)
    gpu.expect(out, range(32))


def swapped_by_xor(gpu):
    out = gpu.zeros(32)
    gpu.launch(1, 32, 7, gpu.zeros(32), out)
    gpu.expect(out, [3] * 32)


def either_space_by_lane(gpu):
    out = gpu.empty(32)
    gpu.launch(1, 32, out)
    gpu.expect(out, range(32))


def carved_dynamic_shared(gpu):
    out = gpu.empty(32)
    gpu.launch(1, 32, out, shared=40 + 32 * 8)
    gpu.expect(out, range(32, 0, -1))


def wrapping_index(gpu):
    out = gpu.empty(16)
    gpu.launch(1, 32, -8, gpu.array(range(16)), out)
    gpu.expect(out, range(16))

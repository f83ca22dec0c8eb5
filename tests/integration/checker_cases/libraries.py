from ctypes import addressof, c_uint64, c_void_p


def one_block(threads, inputs, gives=()):
    def case(gpu):
        out = gpu.empty(256)
        gpu.launch(1, threads, gpu.array(range(inputs)), out)
        gpu.expect(out, gives)

    return case


copy_reads_past_end = one_block(32, 128)
copy_misaligned = one_block(32, 128)
copy_without_barrier = one_block(32, 128)
matrix_row_misaligned = one_block(32, 128)
matrix_row_past_end = one_block(32, 128)
fragment_pitch_too_wide = one_block(32, 256)
fragment_half_written = one_block(32, 128)
tile_sync_between_tiles = one_block(32, 32)
waits_for_the_wrong_mbarrier = one_block(64, 64)

mbarrier_phases = one_block(64, 64, gives=range(63, -1, -1))
copy_with_short_tail = one_block(32, 125, gives=[0, *range(123, 0, -4)])
matrix_with_idle_addresses = one_block(32, 32, gives=range(32))
product_in_place = one_block(32, 1, gives=[18] * 32)
tiles_of_two_warps = one_block(128, 128, gives=[sum(range(64))] * 64 + [sum(range(64, 128))] * 64)
coalesced_group = one_block(32, 32, gives=[16] * 16)
flag_with_standard_atomics = one_block(64, 64, gives=[9] * 32)


def grid_sync(gpu):
    out = gpu.empty(256)
    values = [c_uint64(gpu.empty(256).address), c_uint64(out.address)]
    pointers = (c_void_p * 2)(*map(addressof, values))
    gpu.call("cuLaunchCooperativeKernel", gpu.kernel, 4, 1, 1, 64, 1, 1, 0, None, pointers)
    gpu.expect(out, reversed(range(256)))

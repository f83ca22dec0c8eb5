def one_warp(count, gives=()):
    def case(gpu):
        out = gpu.empty(32)
        gpu.launch(1, 32, count, out)
        gpu.expect(out, gives)

    return case


block_overrun = one_warp(5)
block_unwritten = one_warp(7)
block_freed = one_warp(1)
ticket_counter_unwritten = one_warp(32)
blocks_in_turn = one_warp(10, gives=[55] * 32)

def one_block(shape, *scalars, gives=()):
    def case(gpu):
        out = gpu.zeros(128)
        gpu.launch(1, shape, *scalars, out)
        gpu.expect(out, gives)

    return case


barrier_crossed_with_warp_sync = one_block(32)
barrier_crossed_with_shuffle = one_block(32)
shuffle_crossed_with_ballot = one_block(32)
masks_disagree = one_block(32)
reduce_mask_leaves_out_caller = one_block(32)
named_barrier_counts_too_many = one_block(128)
counting_barrier_per_branch = one_block(64)
counter_cleared_without_barrier = one_block(32)
counter_read_without_barrier = one_block(32)
warp_sync_between_warps = one_block(64)
half_warp_sync = one_block(32)
shuffle_orders_nothing = one_block(32)
shift_in_place = one_block(64)
two_warps_add_in_place = one_block(64)
rows_write_one_line = one_block((16, 2))
byte_under_vector = one_block(32)
volatile_flag = one_block(64)
store_after_arrive = one_block(64)
named_barriers_of_two_teams = one_block(128)
early_reader = one_block(64, 20000)

producer_and_consumer = one_block(64, 5, gives=[0] * 32 + [10] * 32)
warps_meet_at_named_barrier = one_block(64, gives=[3] * 32)
warp_sync_per_branch = one_block(32, gives=[2, 1] * 16)
warp_syncs_per_branch_in_turn = one_block(32, gives=[6, -3] * 16)
exited_lanes_in_the_mask = one_block(64, 40, gives=[64] * 32 + [40] * 8)
groups_by_key = one_block(32, gives=[11, 11, 10] * 10)
lock_with_fences = one_block(64, gives=[64] * 64)

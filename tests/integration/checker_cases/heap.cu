// malloc and free in kernels, and atomics on what nothing has written.
#define KERNEL extern "C"

KERNEL __global__ void block_overrun(int count, int *out) {
    int *own = static_cast<int *>(malloc(16));
    for (int index = 0; index < count; ++index)
        own[index] = index; // expect: out-of-bounds
    out[threadIdx.x] = own[threadIdx.x % 4];
    free(own);
}

KERNEL __global__ void block_unwritten(int count, int *out) {
    int *own = static_cast<int *>(malloc(32));
    for (int index = 0; index < count; ++index)
        own[index] = index;
    out[threadIdx.x] = own[threadIdx.x % 8]; // expect: uninitialised
    free(own);
}

// The next block would take the freed one's place.
KERNEL __global__ void block_freed(int count, int *out) {
    __shared__ int *volatile blocks[2];
    if (threadIdx.x == 0) {
        blocks[0] = static_cast<int *>(malloc(128));
        free(blocks[0]);
        blocks[1] = static_cast<int *>(malloc(128));
    }
    __syncthreads();
    blocks[0][threadIdx.x] = count; // expect: use-after-free
}

// If the updates were skipped, this would never end.
KERNEL __global__ void ticket_counter_unwritten(int count, int *out) {
    __shared__ int next;
    for (int ticket; (ticket = atomicAdd(&next, 1)) < count;) // expect: uninitialised
        out[ticket] = 1;
}

KERNEL __global__ void blocks_in_turn(int count, int *out) {
    int sum = 0;
    for (int round = 1; round <= count; ++round) {
        int *own = new int[round * 1000];
        for (int index = 0; index < round * 1000; index += 1000)
            own[index] = round;
        sum += own[threadIdx.x % round * 1000];
        delete[] own;
    }
    out[threadIdx.x] = sum;
}

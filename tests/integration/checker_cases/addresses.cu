// Bounds and alignment, wherever an address comes from.
#define KERNEL extern "C"

__constant__ int weights[4] = {1, 2, 3, 4};
__constant__ int biases[4] = {5, 6, 7, 8};

// The host aims the index at the middle of another allocation.
KERNEL __global__ void far_into_neighbour(int *data, const long long *index) {
    data[*index + threadIdx.x] = 7; // expect: out-of-bounds
}

KERNEL __global__ void far_from_table(int *const *rows, const long long *index) {
    rows[threadIdx.x % 2][*index] = 7; // expect: out-of-bounds
}

KERNEL __global__ void swapped_buffers_overrun(int steps, int *out) {
    __shared__ int front[32], back[32];
    int *from = front, *to = back;
    front[threadIdx.x] = back[threadIdx.x] = 0;
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
        __syncthreads();
        to[threadIdx.x] = from[threadIdx.x + (step == 0)]; // expect: out-of-bounds
        int *old = from;
        from = to, to = old;
    }
    out[threadIdx.x] = from[threadIdx.x];
}

KERNEL __global__ void constant_into_next(int shift, int *out) {
    out[threadIdx.x] = biases[threadIdx.x];
    out[threadIdx.x + 4] = weights[threadIdx.x + shift]; // expect: out-of-bounds
}

KERNEL __global__ void unused_load(const int *in) {
    asm volatile("{ .reg .b32 v; ld.global.b32 v, [%0]; }" ::"l"(in + threadIdx.x)); // expect: out-of-bounds
}

KERNEL __global__ void vector_over_the_end(const float4 *in, float4 *out) {
    out[threadIdx.x] = in[threadIdx.x]; // expect: out-of-bounds
}

KERNEL __global__ void wide_atomic_misaligned(int *words) {
    atomicAdd(reinterpret_cast<unsigned long long *>(words + 1), 1); // expect: misaligned
}

KERNEL __global__ void float_atomic_past_end(float *bins) {
    atomicAdd(&bins[threadIdx.x], 1.0f); // expect: out-of-bounds
}

KERNEL __global__ void static_into_dynamic(int shift, int *out) {
    __shared__ int fixed[32];
    extern __shared__ int rest[];
    rest[threadIdx.x] = 1;
    __syncthreads();
    fixed[threadIdx.x + shift] = 2; // expect: out-of-bounds
    __syncthreads();
    out[threadIdx.x] = fixed[31] + rest[31 - threadIdx.x];
}

__device__ __noinline__ void put(int *place, int index) { place[index] = index; }

KERNEL __global__ void generic_shared_in_callee(int shift, int *out) {
    __shared__ int first[32], second[32];
    put(out, threadIdx.x);
    put(second, threadIdx.x);
    __syncthreads();
    put(first, threadIdx.x + shift); // expect: out-of-bounds
    __syncthreads();
    out[threadIdx.x] = first[31] + second[threadIdx.x];
}

KERNEL __global__ void generic_local_in_callee(int count, int *out) {
    int own[8];
    for (int index = 0; index < count; ++index)
        put(own, index); // expect: out-of-bounds
    put(out, own[threadIdx.x % 8]);
}

__device__ __noinline__ int walk(const int *values, int depth) {
    int here = values[depth]; // expect: out-of-bounds
    return depth == 0 ? here : walk(values, depth - 1) * here + walk(values, depth / 2);
}

KERNEL __global__ void recursion_past_end(const int *in, int depth, int *out) { out[threadIdx.x] = walk(in, depth); }

__device__ void count(int *bins, int bin) { atomicAdd(bins + bin, 1); }
__device__ void countTwice(int *bins, int bin) { count(bins, bin), count(bins, bin + 1); }

KERNEL __global__ void inlined_three_deep(int *bins) {
    countTwice(bins, threadIdx.x); // expect: out-of-bounds
}

KERNEL __global__ void host_pointer(int *const *table) {
    (*table)[threadIdx.x] = 1; // expect: out-of-bounds
}

// The rest are correct.

// The host passes a pointer to before its array, and one past the end of another.
KERNEL __global__ void pointers_outside_their_arrays(const int *fromOne, int *end) {
    end[-1 - int(threadIdx.x)] = fromOne[threadIdx.x + 1];
}

KERNEL __global__ void reached_by_distance(int *first, int *second) {
    long long distance;
    asm("sub.s64 %0, %1, %2;" : "=l"(distance) : "l"(second), "l"(first));
    first[(distance >> 2) + threadIdx.x] = threadIdx.x;
}

KERNEL __global__ void swapped_by_xor(int steps, int *first, int *second) {
    unsigned long long both, current = reinterpret_cast<unsigned long long>(first);
    asm("xor.b64 %0, %1, %2;" : "=l"(both) : "l"(first), "l"(second));
    for (int step = 0; step < steps; ++step, current ^= both)
        reinterpret_cast<int *>(current)[threadIdx.x] += 1;
}

KERNEL __global__ void either_space_by_lane(int *global) {
    __shared__ int shared[32];
    int own[2] = {};
    int *place = threadIdx.x % 3 == 0 ? global + threadIdx.x : threadIdx.x % 3 == 1 ? shared + threadIdx.x : own;
    put(place, 0);
    global[threadIdx.x] = *place + threadIdx.x;
}

KERNEL __global__ void carved_dynamic_shared(int *out) {
    extern __shared__ char raw[];
    auto *pairs = reinterpret_cast<int2 *>((reinterpret_cast<size_t>(raw + 33) + 7) & ~size_t{7});
    raw[threadIdx.x] = 1;
    pairs[threadIdx.x] = {int(threadIdx.x), 2};
    __syncthreads();
    out[threadIdx.x] = raw[31 - threadIdx.x] + pairs[31 - threadIdx.x].x;
}

KERNEL __global__ void wrapping_index(unsigned bias, const int *in, int *out) {
    unsigned index = threadIdx.x + bias;
    if (index < 16)
        out[index] = in[index];
}

// C = A * transpose(B) for square f16 matrices, written as for tensor cores: a block of four warps stages tiles in
// shared memory, and each warp computes 32 x 32 of the result with ldmatrix and mma.m16n8k16.

constexpr int tile = 64;  // rows and columns of C for a block
constexpr int chunks = 4; // of eight halves, in one step along k

__device__ void loadMatrices(unsigned (&r)[4], const uint4 *row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row))));
}

__device__ void multiply(float (&c)[4], const unsigned (&a)[4], const unsigned *b) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

extern "C" __global__ void gemm(const uint4 *a, const uint4 *b, float *c, int n) {
    __shared__ uint4 tileA[tile][chunks + 1], tileB[tile][chunks + 1]; // padded against bank conflicts
    const int lane = threadIdx.x % 32, top = threadIdx.x / 64 * 32, left = threadIdx.x / 32 % 2 * 32;
    const int pitch = n / 8;
    float sums[2][4][4] = {};

    for (int k = 0; k < pitch; k += chunks) {
        for (int half = 0; half < 2; ++half) {
            const int row = half * 32 + threadIdx.x / chunks, chunk = threadIdx.x % chunks;
            tileA[row][chunk] = a[(blockIdx.y * tile + row) * pitch + k + chunk];
            tileB[row][chunk] = b[(blockIdx.x * tile + row) * pitch + k + chunk];
        }
        __syncthreads();
#pragma unroll
        for (int chunk = 0; chunk < chunks; chunk += 2) {
            unsigned rows[2][4], columns[2][4];
            for (int i = 0; i < 2; ++i) {
                loadMatrices(rows[i], &tileA[top + 16 * i + lane % 16][chunk + lane / 16]);
                loadMatrices(columns[i], &tileB[left + 16 * i + lane / 16 * 8 + lane % 8][chunk + lane / 8 % 2]);
            }
            for (int i = 0; i < 2; ++i)
                for (int j = 0; j < 4; ++j)
                    multiply(sums[i][j], rows[i], &columns[j / 2][j % 2 * 2]);
        }
        __syncthreads();
    }

    float *corner = c + (blockIdx.y * tile + top + lane / 4) * n + blockIdx.x * tile + left + lane % 4 * 2;
    for (int i = 0; i < 2; ++i)
        for (int j = 0; j < 4; ++j)
            for (int e = 0; e < 4; ++e)
                corner[(16 * i + e / 2 * 8) * n + 8 * j + e % 2] = sums[i][j][e];
}

// Heat spreads over a torus whose rows are dealt out to MPI ranks. After each step, neighbours exchange their edge rows
// straight between device buffers. Every rank then checks its rows against the same steps taken on the host.
//
//     mpirun -n RANKS halo
#include <mpi.h>

#include <cstdio>
#include <vector>

namespace {

constexpr int width = 2000, height = 240, steps = 20;

void check(cudaError_t result) {
    if (result == cudaSuccess)
        return;
    std::fprintf(stderr, "halo: %s\n", cudaGetErrorName(result));
    MPI_Abort(MPI_COMM_WORLD, 1);
}

__host__ __device__ float relaxed(const float *above, const float *row, const float *below, int x) {
    return (above[x] + below[x] + row[(x + width - 1) % width] + row[(x + 1) % width]) * 0.25f;
}

// A slab has its own rows at 1 to `rows`, between copies of its neighbours' edges.
__global__ void relax(const float *slab, float *next, int rows) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y + 1;
    if (x < width && y <= rows)
        next[y * width + x] = relaxed(slab + (y - 1) * width, slab + y * width, slab + (y + 1) * width, x);
}

void exchangeHalos(float *slab, int rows, int rank, int ranks) {
    const auto shift = [&](int fromRow, int toRank, int toRow, int fromRank) {
        MPI_Sendrecv(slab + fromRow * width, width, MPI_FLOAT, toRank, 0, slab + toRow * width, width, MPI_FLOAT,
                     fromRank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    };
    const int up = (rank + ranks - 1) % ranks, down = (rank + 1) % ranks;
    shift(1, up, rows + 1, down);
    shift(rows, down, 0, up);
}

void solveOnDevice(float *ownRows, int rows, int rank, int ranks) {
    const size_t rowBytes = width * sizeof(float);
    float *slab = nullptr, *next = nullptr;
    check(cudaMalloc(&slab, (rows + 2) * rowBytes));
    check(cudaMalloc(&next, (rows + 2) * rowBytes));
    check(cudaMemcpy(slab + width, ownRows, rows * rowBytes, cudaMemcpyHostToDevice));
    for (int step = 0; step < steps; ++step) {
        check(cudaDeviceSynchronize()); // MPI knows nothing of streams
        exchangeHalos(slab, rows, rank, ranks);
        relax<<<dim3((width + 31) / 32, (rows + 7) / 8), dim3(32, 8)>>>(slab, next, rows);
        check(cudaGetLastError());
        std::swap(slab, next);
    }
    check(cudaMemcpy(ownRows, slab + width, rows * rowBytes, cudaMemcpyDeviceToHost));
    check(cudaFree(slab));
    check(cudaFree(next));
}

std::vector<float> solveOnHost(std::vector<float> field) {
    std::vector<float> next(field.size());
    const auto row = [&](int y) { return &field[(y + height) % height * width]; };
    for (int step = 0; step < steps; ++step) {
        for (int y = 0; y < height; ++y)
            for (int x = 0; x < width; ++x)
                next[y * width + x] = relaxed(row(y - 1), row(y), row(y + 1), x);
        field.swap(next);
    }
    return field;
}

} // namespace

int main(int argc, char **argv) {
    int rank = 0, ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > height) {
        std::fprintf(stderr, "halo: use at most %d ranks\n", height);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }

    std::vector<float> field(width * height);
    for (size_t cell = 0; cell < field.size(); ++cell)
        field[cell] = cell * cell % 1009;
    const std::vector<float> expected = solveOnHost(field);
    const int first = height * rank / ranks, end = height * (rank + 1) / ranks;
    solveOnDevice(&field[first * width], end - first, rank, ranks);

    int wrong = 0;
    for (int cell = first * width; cell < end * width; ++cell)
        wrong += field[cell] != expected[cell];
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        std::printf("%d ranks, %d steps: %d of %d cells differ from the host's\n", ranks, steps, wrong, width * height);
    MPI_Finalize();
    return wrong != 0;
}

/* A native override of the benchmark's sgemm_naive(int n, const float *a, const float *b, float *c), in SIMD C.
 *
 * It changes the launch shape, so that a block is a tile of C that fits in registers. Its prepare step lays B out in
 * panels as wide as a tile, which later launches reuse until the program rewrites B.
 *
 *     cc -O2 -shared -fPIC -I include examples/override/sgemm_naive.c -o native/sgemm_naive.so
 */
#include <microcuda/override.h>

#include <string.h>

typedef struct Parameters {
    int n;
    const float *a, *b;
    float *c;
} Parameters;

enum { TileRows = 6, TileColumns = 16 };
typedef float TileRow __attribute__((vector_size(TileColumns * sizeof(float))));

static size_t sizeOf(const McOverrideLaunch *launch) {
    const Parameters *p = launch->params;
    return p->n > 0 ? (size_t)p->n : 0;
}

static size_t tilesIn(size_t n, size_t tile) { return (n + tile - 1) / tile; }
static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static void shape(McOverrideLaunch *launch) {
    const size_t n = sizeOf(launch);
    launch->grid = (McDim3){tilesIn(n, TileRows), tilesIn(n, TileColumns), 1};
}

static McPreparePlan plan(const McOverrideLaunch *launch) {
    const Parameters *p = launch->params;
    const size_t n = sizeOf(launch);
    return (McPreparePlan){p->b, n * n * sizeof(float), tilesIn(n, TileColumns) * n * sizeof(TileRow)};
}

static void prepare(const McOverrideLaunch *launch, void *result) {
    const Parameters *p = launch->params;
    const size_t n = sizeOf(launch);
    TileRow *next = result;
    for (size_t column = 0; column < n; column += TileColumns) {
        for (size_t k = 0; k < n; ++k, ++next) {
            *next = (TileRow){0};
            memcpy(next, &p->b[k * n + column], smaller(TileColumns, n - column) * sizeof(float));
        }
    }
}

/* A pack serves several CPU levels, so the override picks its own at load time. */
#ifdef __x86_64__
__attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#endif
static void run(const McOverrideLaunch *launch, uint64_t first, uint64_t end) {
    const Parameters *p = launch->params;
    const size_t n = sizeOf(launch);
    for (uint64_t block = first; block < end; ++block) {
        const size_t top = block % launch->grid.x * TileRows, panel = block / launch->grid.x;
        const TileRow *b = (const TileRow *)launch->prepared + panel * n;

        TileRow sums[TileRows] = {{0}};
        for (size_t k = 0; k < n; ++k) {
#pragma GCC unroll 8
            for (size_t row = 0; row < TileRows; ++row)
                sums[row] += p->a[smaller(top + row, n - 1) * n + k] * b[k];
        }

        const size_t left = panel * TileColumns;
        for (size_t row = 0; row < smaller(TileRows, n - top); ++row)
            memcpy(&p->c[(top + row) * n + left], &sums[row], smaller(TileColumns, n - left) * sizeof(float));
    }
}

MC_OVERRIDE = {
    .abi_version = McOverrideAbiVersion,
    .parameter_bytes = sizeof(Parameters),
    .step = {.run = run, .shape = shape},
    .plan = plan,
    .prepare = prepare,
};

/* GPU overrides: hand-written kernels in place of one of the program's. docs/nvidia.md is the guide.
 *
 * An override is a cubin named KERNEL.cubin that defines its kernels, as extern "C", and one structure:
 *
 *     MC_GPU_OVERRIDE(.parameter_bytes = 24, .step = {.kernel = "faster"});
 *
 * A cubin has no host code, so the structure is plain data. It gains fields only at its end, and an override keeps
 * working in every later release.
 */
#ifndef MICROCUDA_GPU_OVERRIDE_H
#define MICROCUDA_GPU_OVERRIDE_H

#include <stdint.h>

enum { McGpuOverrideAbiVersion = 1, McGpuMaxPostSteps = 4 };

/* One launch. Its kernel takes the original's parameters, and then perhaps a pointer to the prepare step's result.
 * Each array is x, y and z, and a zero leaves that dimension as the program requested it. */
typedef struct McGpuStep {
    char kernel[64]; /* empty for no step */
    uint32_t block[3];
    uint32_t grid[3];
    uint32_t tile[3]; /* in place of `grid`: one block for each tile of this many of the requested threads */
} McGpuStep;

typedef struct McGpuOverride {
    char magic[16];
    uint32_t abi_version;
    uint32_t parameter_bytes;
    /* Optional. The identity of the one image that this is for, as `microcuda pack inspect` shows it. */
    char image[64];

    /* Optional. Runs first, and fills a result of `result_bytes` times each 32-bit parameter named in `result_factors`.
     * Those count from 1, and zero names none. */
    McGpuStep prepare;
    uint32_t result_bytes;
    uint32_t result_factors[3];

    McGpuStep step;
    McGpuStep post[McGpuMaxPostSteps]; /* optional, in order */

    /* Optional. The number of the pointer parameter whose memory the prepared result depends on, and how much of it.
     * The result is then kept until the API writes there or frees the buffer. With no key, every launch prepares. */
    uint32_t key;
    uint32_t key_bytes;
    uint32_t key_factors[3];
} McGpuOverride;

#define MC_GPU_OVERRIDE_MAGIC "MicroCUDA cubin"
#define MC_GPU_OVERRIDE(...)                                                                                           \
    __device__ McGpuOverride microcuda_override = {                                                                    \
        .magic = MC_GPU_OVERRIDE_MAGIC, .abi_version = McGpuOverrideAbiVersion, __VA_ARGS__}

#endif

/* Native overrides: hand-written CPU code in place of a kernel. docs/overrides.md is the guide.
 *
 * An override is a shared object named KERNEL.so that defines one structure:
 *
 *     static void run(const McOverrideLaunch *launch, uint64_t first, uint64_t end) { ... }
 *
 *     MC_OVERRIDE = {.abi_version = McOverrideAbiVersion, .parameter_bytes = 24, .step = {.run = run}};
 *
 * Its functions run on the driver's threads, in stream order, and must not call CUDA. Device pointers are ordinary
 * pointers. Structures here gain fields only at their end, and an override keeps working in every later release.
 */
#ifndef MICROCUDA_OVERRIDE_H
#define MICROCUDA_OVERRIDE_H

#include <microcuda/kernel.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { McOverrideAbiVersion = 1 };

typedef struct McOverrideLaunch {
    McDim3 grid, block;                     /* of this step */
    McDim3 requested_grid, requested_block; /* as the program launched the kernel */
    const void *params;                     /* the kernel's parameter block, laid out as in its PTX */
    const void *prepared;                   /* the prepare step's result, or NULL */
    uint32_t dynamic_shared_bytes;
} McOverrideLaunch;

typedef struct McOverrideStep {
    /* Runs the blocks [first, end), numbered with x fastest. Several threads call it at once, on separate ranges. */
    void (*run)(const McOverrideLaunch *launch, uint64_t first, uint64_t end);
    /* Optional. May change `grid` and `block`, which start as requested. It runs when the launch is made, before
     * earlier work has finished, so it must not read device memory. A grid with no blocks skips the step. */
    void (*shape)(McOverrideLaunch *launch);
} McOverrideStep;

/* What a prepare step reads and how much it writes. */
typedef struct McPreparePlan {
    const void *key; /* device memory */
    uint64_t key_bytes;
    uint64_t result_bytes;
} McPreparePlan;

typedef struct McOverride {
    uint32_t abi_version;
    uint32_t parameter_bytes;
    /* Optional. The identity of the one image that this is for, as `microcuda pack inspect` shows it. */
    const char *image;

    McOverrideStep step;

    /* Optional, together. `prepare` runs before `step` and fills `result`, which is aligned to 64 bytes. Later launches
     * with the same plan reuse it, until the program rewrites or frees the key through the API. A kernel's writes to
     * the key go unnoticed. `plan`, like `shape`, must not read device memory. */
    McPreparePlan (*plan)(const McOverrideLaunch *launch);
    void (*prepare)(const McOverrideLaunch *launch, void *result);

    /* Optional. These run in order after `step`, each when all blocks of the one before have finished. */
    const McOverrideStep *post;
    uint32_t post_count;
} McOverride;

extern __attribute__((visibility("default"))) const McOverride microcuda_override;
#define MC_OVERRIDE const McOverride microcuda_override

#ifdef __cplusplus
}
#endif

#endif

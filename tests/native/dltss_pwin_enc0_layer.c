/* The override that D4R's check of `--profile d4r` looks for. Its stand-in kernel takes a 176-byte structure that
 * starts with an array's address, and each thread stores its x index there. */
#include <microcuda/override.h>

static void shape(McOverrideLaunch *launch) { launch->grid = (McDim3){1, 1, 1}; /* all blocks store the same */ }

static void run(const McOverrideLaunch *launch, uint64_t first, uint64_t end) {
    uint32_t *indices = *(uint32_t *const *)launch->params;
    for (uint32_t x = 0; first < end && x < launch->block.x; ++x)
        indices[x] = x;
}

MC_OVERRIDE = {.abi_version = McOverrideAbiVersion, .parameter_bytes = 176, .step = {.run = run, .shape = shape}};

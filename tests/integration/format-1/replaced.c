/* An override of ABI version 1. */
#include <microcuda/override.h>

static void run(const McOverrideLaunch *launch, uint64_t first, uint64_t end) {
    **(uint32_t *const *)launch->params = 1 + (end - first);
}

MC_OVERRIDE = {.abi_version = 1, .parameter_bytes = 8, .step = {.run = run}};

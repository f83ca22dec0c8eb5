// The scan of executables, objects and archives for fatbins.
#include "pack/host_binary.h"
#include "tests/fuzz/image.h"

void microcuda::fuzz(std::string_view input) {
    const EmbeddedFatbins found = findEmbeddedFatbins(input);
    for (const std::string_view fatbin : found.complete)
        attempt([&] { readImage(fatbin); });
    readImage(makeRelocatableProgram(found.relocatable));
}

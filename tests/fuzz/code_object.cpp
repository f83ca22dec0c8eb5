// The .co files of packs and the cache, before compression.
#include "pack/code_object.h"
#include "pack/compression.h"
#include "tests/fuzz/fuzz.h"

void microcuda::fuzz(std::string_view input) {
    attempt([&] { decodeCodeObject(input); });
    const std::string file = encodeCodeObject(decodeCodeObject(compressZstd(input, 1)), 1);
    require(encodeCodeObject(decodeCodeObject(file), 1) == file, "a code object survives being written and read");
}

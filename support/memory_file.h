// Bytes in memory under a path, for code that will only read files: the dynamic loader and LLD.
#pragma once

#include "support/files.h"

namespace microcuda {

// Sealed, so nobody can change the bytes between their check and their use.
class MemoryFile {
public:
    explicit MemoryFile(std::string_view bytes);

    // Valid while this object lives, and never given to another file of this process that is still mapped.
    std::string path() const;

private:
    Descriptor file;
};

} // namespace microcuda

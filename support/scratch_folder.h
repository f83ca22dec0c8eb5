// A private folder in the system's place for temporary files.
#pragma once

#include "support/files.h"

namespace microcuda {

// It goes, with all that it holds, when this object does.
class ScratchFolder {
public:
    ScratchFolder();
    ScratchFolder(const ScratchFolder &) = delete;
    ScratchFolder &operator=(const ScratchFolder &) = delete;
    ~ScratchFolder();

    const Path path;
};

} // namespace microcuda

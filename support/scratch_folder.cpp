#include "support/scratch_folder.h"

#include <cstdlib>

namespace microcuda {
namespace {

Path makeFolder() {
    std::string name = std::filesystem::absolute(std::filesystem::temp_directory_path()) / "microcuda-XXXXXX";
    if (!mkdtemp(name.data()))
        failSystemCall("create", name);
    return name;
}

} // namespace

ScratchFolder::ScratchFolder() : path(makeFolder()) {}

ScratchFolder::~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
}

} // namespace microcuda

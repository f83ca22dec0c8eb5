// Puts a finished pack in place of whatever pack was there.
#pragma once

#include "pack/manifest.h"
#include "support/files.h"

namespace microcuda::builder {

class PackWriter {
public:
    // Names a file by its content, and keeps it for commit().
    PackFile add(std::string_view folder, std::string_view suffix, std::string bytes);

    // Gives true if a signature of the previous manifest had to go.
    bool commit(const Path &directory, const Manifest &manifest) const;

private:
    std::map<std::string, std::string> files;
};

} // namespace microcuda::builder

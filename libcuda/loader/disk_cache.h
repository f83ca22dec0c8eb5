// Open mode's store of code objects, which processes share. It is only ever an optimisation: whatever goes wrong
// with it is a miss.
#pragma once

#include "pack/code_object.h"
#include "support/files.h"

#include <optional>

namespace microcuda::loader::cache {

// Null if there is no cache.
const Path *directory();

// `key` says everything that the object depends on.
std::optional<CodeObject> find(std::string_view key);
void store(std::string_view key, const CodeObject &object);

} // namespace microcuda::loader::cache

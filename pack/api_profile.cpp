#include "pack/api_profile.h"

#include <fnmatch.h>

#include <algorithm>

namespace microcuda {
namespace {

bool matchesAny(const std::vector<std::string> &patterns, std::string_view symbol) {
    const std::string name(symbol.substr(0, symbol.find('_')));
    return std::ranges::any_of(
        patterns, [&](const std::string &pattern) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
}

} // namespace

bool ApiProfile::withholds(std::string_view name) const { return matchesAny(withheld, name); }

bool ApiProfile::refuses(std::string_view name) const { return matchesAny(unsupported, name); }

} // namespace microcuda

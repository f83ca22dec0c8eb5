// Settings come from MICROCUDA_* environment variables, which docs/settings.md lists.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace microcuda {

// The value of MICROCUDA_<name> at this moment. An empty value counts as unset.
std::optional<std::string> setting(std::string_view name);

// A setting that is a whole number in [least, most]. Any other value is reported and counts as unset.
std::optional<uint64_t> numericSetting(std::string_view name, uint64_t least, uint64_t most);

} // namespace microcuda

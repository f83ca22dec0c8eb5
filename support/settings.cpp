#include "support/settings.h"

#include "support/log.h"
#include "support/text.h"

#include <fmt/core.h>

#include <cstdlib>

namespace microcuda {

std::optional<std::string> setting(std::string_view name) {
    const bool hasD4rSpelling = name == "PACK" || name == "NATIVE_DIR";
    // Settings name code to load and files to write, so a set-user-ID program has none.
    const char *value = secure_getenv(fmt::format("MICROCUDA_{}", name).c_str());
    if ((!value || !*value) && hasD4rSpelling)
        value = secure_getenv(fmt::format("D4R_MICROCUDA_{}", name).c_str());
    if (!value || !*value)
        return std::nullopt;
    return value;
}

std::optional<uint64_t> numericSetting(std::string_view name, uint64_t least, uint64_t most) {
    const auto text = setting(name);
    if (!text)
        return std::nullopt;
    if (const auto value = parseNumber<uint64_t>(*text); value && *value >= least && *value <= most)
        return value;
    log(LogLevel::Error,
        fmt::format("MICROCUDA_{}={} is ignored; use a number from {} to {}", name, *text, least, most));
    return std::nullopt;
}

} // namespace microcuda

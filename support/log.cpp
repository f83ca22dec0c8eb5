#include "support/log.h"

#include "support/text.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace microcuda {
namespace {

void print(std::string_view message) { (void)std::fputs(("microcuda: " + printable(message) + "\n").c_str(), stderr); }

LogLevel configuredLevel() {
    constexpr std::array<std::string_view, 4> names = {"off", "error", "info", "trace"};
    const char *setting = std::getenv("MICROCUDA_LOG");
    if (!setting || !*setting)
        return LogLevel::Error;
    const auto *name = std::ranges::find(names, setting);
    if (name != names.end())
        return static_cast<LogLevel>(name - names.begin());
    print("MICROCUDA_LOG=" + std::string(setting) + " is ignored; use off, error, info or trace");
    return LogLevel::Error;
}

} // namespace

bool isLogged(LogLevel level) {
    static const LogLevel limit = configuredLevel();
    return level <= limit;
}

void log(LogLevel level, std::string_view message) {
    if (isLogged(level))
        print(message);
}

} // namespace microcuda

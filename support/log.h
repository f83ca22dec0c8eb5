// Messages on stderr. Each is one line, written whole, that starts with "microcuda: ".
#pragma once

#include <cstdint>
#include <string_view>

namespace microcuda {

// MICROCUDA_LOG names the last level to print; the default is `error`.
enum class LogLevel : uint8_t { Off, Error, Info, Trace };

bool isLogged(LogLevel level);
void log(LogLevel level, std::string_view message);

} // namespace microcuda

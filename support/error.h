// The one exception that our code throws. Entry points and the command's main function turn it into a result code
// and a line of text; it never crosses into the host program.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace microcuda {

// The values are those of CUresult, which the layers below the driver do not include.
enum class ErrorCode : uint16_t {
    InvalidValue = 1,
    OutOfMemory = 2,
    Deinitialized = 4,
    InvalidImage = 200,
    NoBinaryForGpu = 209,
    InvalidPtx = 218,
    CompilerNotFound = 221,
    UnsupportedPtxVersion = 222,
    InvalidSource = 300,
    FileNotFound = 301,
    SymbolNotFound = 302,
    OperatingSystem = 304,
    NotFound = 500,
    IllegalAddress = 700,
    LaunchOutOfResources = 701,
    Assert = 710,
    MisalignedAddress = 716,
    LaunchFailed = 719,
    NotSupported = 801,
    Unknown = 999,
};

// what() is one line that names the cause and, where there is one, the cure.
class Error : public std::runtime_error {
public:
    Error(ErrorCode code, const std::string &message) : std::runtime_error(message), code(code) {}

    ErrorCode code;
};

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args &&...args) {
    throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

} // namespace microcuda

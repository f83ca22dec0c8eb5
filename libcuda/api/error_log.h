// The lines that explain failed calls.
#pragma once

#include <string>

namespace microcuda::api {

// Prints `message`, keeps it for the cuLogs calls, and tells their callbacks.
void reportError(const std::string &message);

} // namespace microcuda::api

// Gives the bytes that the library saved their meaning: which are pointers, and what types their elements have.
#pragma once

#include "support/files.h"

namespace microcuda::cli {

// Turns a launch's folder into the form that docs/snapshots.md defines. With no types given, the symbol's are taken.
void finishLaunch(const Path &folder, const std::string &givenTypes);

} // namespace microcuda::cli

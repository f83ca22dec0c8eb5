// Switches: the environment variables that change generated code. A pack serves only a process whose set of them is
// the one that it was built with.
#pragma once

#include "pack/image.h"

#include <map>
#include <span>
#include <string>

namespace microcuda {

using Switches = std::map<std::string, std::string>;

// This process's values of MicroCUDA's own switches and of the variables that match the shell `patterns`.
Switches switchesInEnvironment(std::span<const std::string> patterns = {});

// "K=V,K=V", sorted by name.
std::string formatSwitches(const Switches &switches);

// Adds one "K=V". Throws InvalidValue if a manifest could not hold it.
void addSwitch(Switches &switches, std::string_view assignment);

void applySwitches(const Switches &switches, std::span<PtxSource> sources);

} // namespace microcuda

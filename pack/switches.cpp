#include "pack/switches.h"

#include "support/error.h"
#include "support/text.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>

namespace microcuda {
namespace {

constexpr const char *fusionSwitch = "MICROCUDA_FMAD";

} // namespace

Switches switchesInEnvironment(std::span<const std::string> patterns) {
    Switches switches;
    for (char **variable = environ; variable && *variable; ++variable) {
        const auto parts = split(*variable, '=', 2);
        const std::string name(parts.front());
        const auto matches = [&](const std::string &pattern) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; };
        if (parts.size() == 2 &&
            ((name == fusionSwitch && !parts[1].empty()) || std::ranges::any_of(patterns, matches)))
            switches.emplace(name, parts[1]);
    }
    return switches;
}

std::string formatSwitches(const Switches &switches) {
    std::vector<std::string> assignments;
    for (const auto &[name, value] : switches)
        assignments.push_back(fmt::format("{}={}", name, value));
    return join(assignments, ",");
}

void addSwitch(Switches &switches, std::string_view assignment) {
    const auto parts = split(assignment, '=', 2);
    const auto isNameCharacter = [](unsigned char c) { return c < 0x80 && (std::isalnum(c) || c == '_'); };
    if (parts.size() != 2 || parts[0].empty() || !std::ranges::all_of(parts[0], isNameCharacter) ||
        assignment.contains(',') || assignment.ends_with(' ') || printable(assignment) != assignment)
        fail(ErrorCode::InvalidValue,
             "the switch '{}' is not NAME=VALUE, with a variable's name and a value that has "
             "no comma, control character or final space",
             assignment);
    switches[std::string(parts[0])] = parts[1];
}

void applySwitches(const Switches &switches, std::span<PtxSource> sources) {
    const auto fusion = switches.find(fusionSwitch);
    if (fusion == switches.end() || fusion->second == "1")
        return;
    if (fusion->second != "0")
        fail(ErrorCode::InvalidValue, "{}={} has no meaning; use 0 or 1", fusionSwitch, fusion->second);
    for (PtxSource &source : sources)
        source.fuseMultiplyAdd = false;
}

} // namespace microcuda

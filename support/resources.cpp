#include "support/resources.h"

#include "support/text.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

namespace microcuda {
namespace {

// The kernel refuses a mask with fewer bits than the machine may have processors: 8,192 at most.
using AffinityMask = std::array<cpu_set_t, 8192 / CPU_SETSIZE>;

std::optional<AffinityMask> processAffinity() {
    AffinityMask mask{};
    return sched_getaffinity(getpid(), sizeof mask, mask.data()) == 0 ? std::optional(mask) : std::nullopt;
}

// Gives nothing for "max" and -1, which mean no limit, and for a file that is missing.
std::optional<uint64_t> readNumber(const Path &file, size_t field = 0) {
    std::ifstream stream(file);
    std::string line;
    std::getline(stream, line);
    const auto fields = split(line, ' ');
    return field < fields.size() ? parseNumber<uint64_t>(fields[field]) : std::nullopt;
}

// A folder has the files of one version only.
void tighten(GroupLimits &limits, const Path &group) {
    const auto applyQuota = [&](std::optional<uint64_t> quota, std::optional<uint64_t> period) {
        if (quota && period > 0U)
            limits.cores = std::min(limits.cores, (*quota + *period - 1) / *period);
    };
    applyQuota(readNumber(group / "cpu.max"), readNumber(group / "cpu.max", 1));
    applyQuota(readNumber(group / "cpu.cfs_quota_us"), readNumber(group / "cpu.cfs_period_us"));
    for (const char *file : {"memory.max", "memory.limit_in_bytes"})
        limits.memoryBytes = std::min(limits.memoryBytes, readNumber(group / file).value_or(UINT64_MAX));
}

} // namespace

GroupLimits groupLimits(const Path &membership, const Path &mounts) {
    GroupLimits limits;
    std::ifstream groups(membership);
    // cgroups(7): "hierarchy:controllers:path". Version 2 names no controller.
    for (std::string line; std::getline(groups, line);) {
        const auto fields = split(line, ':', 3);
        if (fields.size() != 3)
            continue;
        for (const std::string_view controller : split(fields[1], ',')) {
            if (!controller.empty() && controller != "cpu" && controller != "memory")
                continue;
            // A container may be told the host's path for its group, and have that group mounted as the root.
            Path group = mounts / controller;
            tighten(limits, group);
            for (const Path &name : Path(fields[2]).relative_path())
                tighten(limits, group /= name);
        }
    }
    return limits;
}

unsigned usableCores() {
    const auto mask = processAffinity();
    const long processors = mask ? CPU_COUNT_S(sizeof *mask, mask->data()) : sysconf(_SC_NPROCESSORS_ONLN);
    return std::clamp<uint64_t>(groupLimits().cores, 1, std::max(processors, 1L));
}

uint64_t usableMemoryBytes() {
    return std::min<uint64_t>(groupLimits().memoryBytes, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

void adoptProcessAffinity() {
    if (const auto mask = processAffinity())
        sched_setaffinity(0, sizeof *mask, mask->data());
}

} // namespace microcuda

#include "libcuda/check/findings.h"

#include "libcuda/check/mode.h"
#include "libcuda/check/regions.h"
#include "pack/check_report.h"
#include "support/cxx_name.h"
#include "support/log.h"
#include "support/text.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <mutex>

namespace microcuda::check {
namespace {

struct Findings {
    // Brings the counts up to date. `microcuda run` collects the reports of all its program's processes, however they
    // end.
    void save() try {
        for (size_t index = 0; index < counts.size(); ++index)
            report.findings[index].count = std::max<uint64_t>(counts[index], 1);
        if (folder)
            writeReport(Path(*folder) / name, report);
    } catch (const std::exception &problem) {
        log(LogLevel::Error, fmt::format("the checker's report is incomplete: {}", problem.what()));
    }

    const std::optional<std::string> folder = setting(reportFolderSetting);
    const pid_t process = getpid();
    // The system may give a later process the same number.
    const std::string name =
        fmt::format("{:020}-{}.json", std::chrono::steady_clock::now().time_since_epoch().count(), process);
    std::mutex mutex;
    Report report;
    std::deque<std::atomic<uint64_t>> counts; // one for each finding
    std::map<std::tuple<Kind, std::string, std::string>, std::atomic<uint64_t> *> known;
};

Findings &findings() {
    static Findings &findings = *new Findings;
    return findings;
}

void print(const std::string &text) { (void)std::fputs(fmt::format("microcuda: {}\n", text).c_str(), stderr); }

std::array<uint32_t, 3> coordinatesOf(uint64_t index, McDim3 shape) {
    return {static_cast<uint32_t>(index % shape.x), static_cast<uint32_t>(index / shape.x % shape.y),
            static_cast<uint32_t>(index / shape.x / shape.y)};
}

std::string textOf(std::array<uint32_t, 3> index) { return fmt::format("[{},{},{}]", index[0], index[1], index[2]); }
std::string textOf(const SourceLine &place) { return fmt::format("{}:{}", printable(place.file), place.line); }

// The innermost comes first.
std::vector<SourceLine> stackOf(const Site &site) {
    const Catalogue &catalogue = site.catalogue();
    std::vector<SourceLine> stack;
    for (uint32_t index = site.place; index != 0; index = catalogue.places()[index].caller)
        stack.push_back({catalogue.text(catalogue.places()[index].file), catalogue.places()[index].line});
    return stack;
}

void listUnfreed(Report &report) {
    constexpr size_t mostListed = 20;
    std::string list;
    for (const Region *region : unfreedRegions()) {
        report.unfreed.push_back({region->start, region->size});
        if (report.unfreed.size() <= mostListed)
            list += "\n    " + region->describe();
    }
    if (!list.empty())
        print(fmt::format("note: {} never freed{}{}", counted(report.unfreed.size(), "allocation"), list,
                          report.unfreed.size() > mostListed ? "\n    ..." : ""));
}

// A child that inherits the records must not report them again.
[[gnu::constructor]] void begin() {
    if (isOn())
        findings();
}

// Runs after the program's own exit handlers, which may still free memory.
[[gnu::destructor]] void conclude() try {
    if (!isOn() || findings().process != getpid())
        return;
    Findings &found = findings();
    const std::scoped_lock guard(found.mutex);
    listUnfreed(found.report);
    if (!found.report.unfreed.empty() || !found.report.findings.empty())
        found.save();
    for (const Finding &finding : found.report.findings)
        if (finding.count > 1)
            print(fmt::format("note: {} at {} in kernel {} was found {} times", finding.kind,
                              textOf(SourceLine{finding.file, finding.line}), CxxName(finding.kernel).name,
                              finding.count));
    if (!found.folder && !found.report.findings.empty()) {
        (void)std::fflush(nullptr);
        _exit(foundStatus); // the one way to give the status that MICROCUDA_CHECK asks for
    }
} catch (const std::exception &problem) {
    log(LogLevel::Error, problem.what());
}

} // namespace

std::string placeOf(const Site &site) {
    std::vector<std::string> places;
    for (const SourceLine &place : stackOf(site))
        places.push_back(textOf(place));
    return join(places, ", called from ");
}

void Reporter::attach(std::string_view kernel, const McLaunch &launch) {
    this->kernel = kernel;
    this->launch = &launch;
    repeats = {};
}

std::string Reporter::nameOf(unsigned thread) const { return "thread " + textOf(coordinatesOf(thread, launch->block)); }

std::atomic<uint64_t> &Reporter::counterFor(Kind kind, const Site &site, unsigned thread,
                                            const std::function<std::string()> &describe) const {
    constexpr const char *names[] = {"out-of-bounds", "misaligned", "use-after-free",
                                     "uninitialised", "race",       "divergent-barrier"};
    const std::string place = placeOf(site);
    Findings &found = findings();
    const std::scoped_lock guard(found.mutex);
    std::atomic<uint64_t> *&count = found.known[{kind, std::string(kernel), place}];
    if (count)
        return *count;

    // Intrinsics and libraries are inlined from headers, so the user's own line is the first in the kernel's file.
    const std::vector<SourceLine> stack = stackOf(site);
    const SourceLine &own = *std::ranges::find(stack, stack.back().file, &SourceLine::file);
    const Finding &finding = found.report.findings.emplace_back(
        names[static_cast<size_t>(kind)], std::string(kernel), own.file, own.line, stack,
        coordinatesOf(block, launch->grid), coordinatesOf(thread, launch->block), describe());
    count = &found.counts.emplace_back(0);
    print(fmt::format("{}: kernel {} at {}, block {}, thread {}\n    {}{}", finding.kind, CxxName(finding.kernel).name,
                      textOf(own), textOf(finding.block), textOf(finding.thread), finding.message,
                      stack.size() > 1 ? "\n    in full, the place is " + place : ""));
    found.save();
    return *count;
}

} // namespace microcuda::check

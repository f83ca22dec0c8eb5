#include "libcuda/check/findings.h"

#include "libcuda/check/mode.h"
#include "libcuda/check/regions.h"
#include "pack/check_report.h"
#include "support/log.h"
#include "support/text.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <mutex>

namespace microcuda::check {
namespace {

struct Findings {
    // `microcuda run` collects the reports of all its program's processes, however they end.
    void save() const try {
        if (folder)
            writeReport(Path(*folder) / name, report);
    } catch (const std::exception &problem) {
        log(LogLevel::Error, fmt::format("the checker's report is incomplete: {}", problem.what()));
    }

    const std::optional<std::string> folder = setting(reportFolderSetting);
    const pid_t process = getpid();
    const std::string name = fmt::format("{}.json", process);
    std::mutex mutex;
    Report report;
    std::map<std::tuple<Kind, uint32_t, std::string_view, std::string_view>, size_t> indices;
};

Findings &findings() {
    static Findings &findings = *new Findings;
    return findings;
}

void print(const std::string &text) { (void)std::fputs(fmt::format("microcuda: {}\n", text).c_str(), stderr); }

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
    for (const Finding &finding : found.report.findings)
        if (finding.count > 1)
            print(printable(fmt::format("note: {} at {}:{} in kernel {} was found {} times", finding.kind, finding.file,
                                        finding.line, finding.kernel, finding.count)));

    constexpr size_t mostListed = 20;
    std::string list;
    for (const Region *region : unfreedRegions()) {
        found.report.unfreed.push_back({region->start, region->size});
        if (found.report.unfreed.size() <= mostListed)
            list += "\n    " + region->describe();
    }
    if (!list.empty())
        print(fmt::format("note: {} never freed{}{}", counted(found.report.unfreed.size(), "allocation"), list,
                          found.report.unfreed.size() > mostListed ? "\n    ..." : ""));
    if (!list.empty() || !found.report.findings.empty())
        found.save();
    if (!found.folder && !found.report.findings.empty()) {
        (void)std::fflush(nullptr);
        _exit(foundStatus); // the one way to give the status that MICROCUDA_CHECK asks for
    }
} catch (const std::exception &problem) {
    log(LogLevel::Error, problem.what());
}

} // namespace

std::string placeOf(const Site &site) { return fmt::format("{}:{}", printable(site.file()), site.line); }

void report(Kind kind, std::string_view kernel, const Site &site, const std::function<std::string()> &describe) {
    constexpr const char *names[] = {"out-of-bounds", "misaligned", "use-after-free",
                                     "uninitialised", "race",       "divergent-barrier"};
    Findings &found = findings();
    const std::scoped_lock guard(found.mutex);
    if (const auto known = found.indices.find({kind, site.line, site.file(), kernel}); known != found.indices.end()) {
        ++found.report.findings[known->second].count;
        return;
    }
    const Finding &finding = found.report.findings.emplace_back(names[static_cast<size_t>(kind)], std::string(kernel),
                                                                std::string(site.file()), site.line, describe());
    found.indices[{kind, site.line, finding.file, finding.kernel}] = found.report.findings.size() - 1;
    print(fmt::format("{}: kernel {} at {}\n    {}", finding.kind, kernel, placeOf(site), finding.message));
    found.save();
}

} // namespace microcuda::check

// The checker's findings as JSON, which docs/checker.md describes.
#pragma once

#include "support/files.h"

#include <deque>
#include <vector>

namespace microcuda::check {

constexpr int foundStatus = 66;

// Names a folder in which each process leaves its report. A process that has it keeps its own exit status.
constexpr const char *reportFolderSetting = "CHECK_FOLDER";

struct Finding {
    std::string kind, kernel, file;
    uint32_t line = 0;
    std::string message; // about the first occurrence
    uint64_t count = 1;
};

struct Unfreed {
    uint64_t address = 0, bytes = 0;
};

struct Report {
    std::deque<Finding> findings;
    std::vector<Unfreed> unfreed;
};

void writeReport(const Path &path, const Report &report);
void appendReport(Report &report, const Path &path);

} // namespace microcuda::check

// The checker's findings as JSON, which docs/checker.md describes.
#pragma once

#include "support/files.h"

#include <array>
#include <deque>
#include <vector>

namespace microcuda::check {

constexpr int foundStatus = 66;

// Names a folder in which each process leaves its report. A process that has it keeps its own exit status.
constexpr const char *reportFolderSetting = "CHECK_FOLDER";

struct SourceLine {
    std::string file;
    uint32_t line = 0;
};

// All but `count` is about the first occurrence.
struct Finding {
    std::string kind, kernel, file;
    uint32_t line = 0;
    std::vector<SourceLine> stack; // the innermost first
    std::array<uint32_t, 3> block = {}, thread = {};
    std::string message;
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

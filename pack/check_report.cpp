#include "pack/check_report.h"

#include <nlohmann/json.hpp>

namespace microcuda::check {

using Json = nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceLine, file, line)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, kind, kernel, file, line, stack, block, thread, message, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Unfreed, address, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, findings, unfreed)

void writeReport(const Path &path, const Report &report) {
    replaceFile(path, Json(report).dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
}

void appendReport(Report &report, const Path &path) {
    const Report more = Json::parse(readFile(path));
    report.findings.insert(report.findings.end(), more.findings.begin(), more.findings.end());
    report.unfreed.insert(report.unfreed.end(), more.unfreed.begin(), more.unfreed.end());
}

} // namespace microcuda::check

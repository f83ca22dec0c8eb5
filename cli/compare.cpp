// microcuda compare: pairs two snapshots' launches and values, and reads their data a piece at a time.
#include "cli/commands.h"
#include "cli/npy.h"
#include "cli/snapshot_format.h"
#include "libcuda/snapshot/staging.h"
#include "support/cxx_name.h"
#include "support/error.h"
#include "support/text.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <fstream>
#include <map>

namespace microcuda::cli {
namespace {

using Json = nlohmann::json;

constexpr size_t pieceBytes = size_t{1} << 20; // a multiple of every element's size
constexpr int mismatchStatus = 1;

class DataFile {
public:
    DataFile(const Path &folder, const SavedValue &value) : path(folder / value.file), start(npyDataOffset(path)) {
        if (const size_t size = std::filesystem::file_size(path); size != start + value.fileBytes)
            fail(ErrorCode::InvalidValue, "{} is cut off or damaged: it has {} bytes, not {}", path.native(), size,
                 start + value.fileBytes);
    }

    const std::string &read(size_t at, size_t bytes) {
        piece.resize(bytes);
        if (!file.seekg(start + at).read(piece.data(), bytes))
            failSystemCall("read", path);
        return piece;
    }

private:
    Path path;
    size_t start;
    std::ifstream file{path, std::ios::binary};
    std::string piece;
};

struct Tolerance {
    double absolute = 0, relative = 0;
    bool equalNan = false;
};

// The outcome for one value.
struct Difference {
    bool matches() const { return problem.empty() && mismatches == 0; }
    double mean() const { return elements > notFinite ? static_cast<double>(sum / (elements - notFinite)) : 0; }

    // Adds the elements of two pieces; `index` is that of their first.
    void add(std::string_view reference, std::string_view candidate, const ElementType &type, Tolerance tolerance,
             int64_t index) {
        elements += reference.size() / type.size;
        if (reference == candidate && (tolerance.equalNan || !type.isFloat()))
            return;
        for (size_t at = 0; at < reference.size(); at += type.size, ++index) {
            const long double expected = type.value(&reference[at]), got = type.value(&candidate[at]);
            if (expected == got || (tolerance.equalNan && std::isnan(expected) && std::isnan(got)))
                continue;
            if (const long double distance = std::abs(expected - got); std::isfinite(distance)) {
                largest = std::max(largest, distance);
                sum += distance;
                if (distance <= tolerance.absolute + tolerance.relative * std::abs(expected))
                    continue;
            } else {
                ++notFinite;
            }
            if (mismatches++ == 0) {
                firstIndex = index;
                firstReference = type.format(&reference[at]);
                firstCandidate = type.format(&candidate[at]);
            }
        }
    }

    SavedValue value;
    std::string problem; // why the elements could not be paired
    uint64_t elements = 0, mismatches = 0, notFinite = 0;
    long double largest = 0, sum = 0;
    int64_t firstIndex = 0;
    std::string firstReference, firstCandidate;
};

std::string describeKind(const SavedValue &value) {
    if (value.kind == SavedValue::pointer)
        return fmt::format("a pointer to byte {} of {}", value.offset, Path(value.file).stem().native());
    return value.kind == SavedValue::scalar ? "a scalar" : fmt::format("a {} pointer", value.kind);
}

std::string whyUnlike(const SavedValue &a, const SavedValue &b) {
    if (a.kind != b.kind || a.file != b.file || a.offset != b.offset)
        return fmt::format("{} against {}", describeKind(a), describeKind(b));
    if (a.fileBytes != b.fileBytes)
        return fmt::format("the sizes differ: {} bytes against {}", a.fileBytes, b.fileBytes);
    if (a.begin != b.begin || a.end != b.end)
        return fmt::format("the sizes differ: {} bytes against {}", a.end - a.begin, b.end - b.begin);
    if (a.type != b.type && findElementType(a.type) && findElementType(b.type))
        return fmt::format("the types differ: {} against {}", a.type, b.type);
    return "";
}

Difference compareValues(const std::array<Path, 2> &folders, const SavedValue &a, const SavedValue &b,
                         Tolerance tolerance) {
    Difference difference{.value = a, .problem = whyUnlike(a, b)};
    if (!difference.problem.empty() || a.file.empty())
        return difference;
    const ElementType &byte = *findElementType("u8");
    const ElementType *type = findElementType(findElementType(a.type) ? a.type : b.type); // one side's word will do
    difference.value.type = type ? type->name : untyped;
    // Bytes have no magnitude, and a count that is nearly right is wrong.
    if (!type || (a.kind == SavedValue::scalar && !type->isFloat()))
        tolerance = {};
    if (!type)
        type = &byte;

    DataFile reference(folders[0], a), candidate(folders[1], b);
    const auto compareRange = [&](size_t begin, size_t end, const ElementType &as, Tolerance within) {
        for (size_t at = begin; at < end; at += pieceBytes) {
            const size_t bytes = std::min(pieceBytes, end - at);
            const int64_t index = at >= a.offset ? static_cast<int64_t>((at - a.offset) / type->size)
                                                 : -static_cast<int64_t>((a.offset - at - 1) / type->size) - 1;
            difference.add(reference.read(at, bytes), candidate.read(at, bytes), as, within, index);
        }
    };
    // Bytes at either end that make no whole element are compared exactly, under the index of the element they start.
    const size_t first = a.begin + (a.offset - a.begin) % type->size, last = a.end - (a.end - a.offset) % type->size;
    for (size_t at = a.begin; at < first; ++at)
        compareRange(at, at + 1, byte, {});
    compareRange(first, last, *type, tolerance);
    for (size_t at = last; at < a.end; ++at)
        compareRange(at, at + 1, byte, {});
    return difference;
}

std::vector<Difference> compareLaunches(const std::array<Path, 2> &folders, const std::array<SavedLaunch, 2> &launches,
                                        Tolerance tolerance) {
    // A struct of unknown layout has a scalar at byte 0, and may have a pointer there too; hence the ordinal.
    std::map<std::array<size_t, 3>, std::array<const SavedValue *, 2>> pairs;
    for (const size_t side : {0, 1}) {
        std::map<std::array<size_t, 2>, size_t> ordinals;
        for (const SavedValue &value : launches[side].values)
            pairs[{value.argument, value.at, ordinals[{value.argument, value.at}]++}][side] = &value;
    }
    std::vector<Difference> differences;
    for (const auto &[place, pair] : pairs) {
        const auto [a, b] = pair;
        if (a && b)
            differences.push_back(compareValues(folders, *a, *b, tolerance));
        else
            differences.push_back({.value = a ? *a : *b,
                                   .problem = fmt::format("only the {} has {} here", a ? "reference" : "candidate",
                                                          describeKind(a ? *a : *b))});
    }
    return differences;
}

std::string textOf(const Difference &difference) {
    const SavedValue &value = difference.value;
    std::string text =
        fmt::format("argument {}{} ({}{}): ", value.argument, value.at ? fmt::format(", byte {}", value.at) : "",
                    value.type, value.kind == SavedValue::scalar ? "" : "*");
    if (!difference.problem.empty())
        return text + difference.problem;
    if (value.file.empty())
        return text + "both are " + describeKind(value);
    text += fmt::format("{} of {} differ", difference.mismatches, difference.elements);
    if (difference.largest > 0)
        text += fmt::format("; largest difference {:.6g}, mean {:.6g}", difference.largest, difference.mean());
    if (difference.notFinite != 0)
        text += fmt::format("; {} with a NaN or an infinity", difference.notFinite);
    if (difference.mismatches != 0)
        text += fmt::format("; first at index {}: {} against {}", difference.firstIndex, difference.firstReference,
                            difference.firstCandidate);
    return text;
}

Json jsonOf(const Difference &difference) {
    const bool hasFirst = difference.mismatches != 0;
    return {{"argument", difference.value.argument},
            {"at", difference.value.at},
            {"kind", difference.value.kind},
            {"type", difference.value.type},
            {"match", difference.matches()},
            {"problem", difference.problem.empty() ? Json() : Json(difference.problem)},
            {"elements", difference.elements},
            {"mismatches", difference.mismatches},
            {"not_finite", difference.notFinite},
            {"max_difference", static_cast<double>(difference.largest)},
            {"mean_difference", difference.mean()},
            {"first_index", hasFirst ? Json(difference.firstIndex) : Json()},
            {"first_values", hasFirst ? Json::array({difference.firstReference, difference.firstCandidate}) : Json()}};
}

size_t launchesIn(const Path &directory) {
    const SnapshotIndex index = readIndex(directory);
    if (!index.problem.empty() || index.launches == 0)
        fail(ErrorCode::InvalidValue, "{} is not a whole snapshot: {}", directory.native(),
             index.problem.empty() ? "its kernel never ran" : index.problem);
    return index.launches;
}

std::string dumped(const Json &json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// Prints each launch as it is done, so that memory does not grow with their number. JSON is left open.
bool compareSnapshots(const CompareOptions &options) {
    if (options.json)
        fmt::print(R"({{"launches":[)");
    const std::array counts = {launchesIn(options.reference), launchesIn(options.candidate)};
    size_t mismatched = 0;
    const size_t shared = std::min(counts[0], counts[1]);
    for (size_t number = 0; number < shared; ++number) {
        const std::string name = snapshot::launchFolder(number);
        const std::array folders = {Path(options.reference) / name, Path(options.candidate) / name};
        const std::array launches = {readLaunch(folders[0]), readLaunch(folders[1])};
        const auto &[a, b] = launches;
        const std::vector<Difference> differences =
            compareLaunches(folders, launches, {options.absolute, options.relative, options.equalNan});
        const bool matches = std::ranges::all_of(differences, &Difference::matches);
        mismatched += !matches;
        if (options.json) {
            Json arguments = Json::array();
            for (const Difference &difference : differences)
                arguments.push_back(jsonOf(difference));
            fmt::print("{}\n{}", number ? "," : "",
                       dumped({{"launch", number},
                               {"match", matches},
                               {"kernels", Json::array({a.kernel, b.kernel})},
                               {"milliseconds", Json::array({a.milliseconds, b.milliseconds})},
                               {"arguments", arguments}}));
            continue;
        }
        fmt::print("launch {}: {} took {:.3f} ms, {} took {:.3f} ms\n", number, printable(CxxName(a.kernel).name),
                   a.milliseconds, printable(CxxName(b.kernel).name), b.milliseconds);
        for (const Difference &difference : differences)
            fmt::print("  {}\n", printable(textOf(difference)));
    }

    const bool matches = mismatched == 0 && counts[0] == counts[1];
    if (options.json)
        fmt::print("\n],\"launch_counts\":[{},{}],\"match\":{},\"error\":null}}\n", counts[0], counts[1], matches);
    else if (counts[0] != counts[1])
        fmt::print("mismatch: the launch counts differ: {} against {}; {} of the first {} differ\n", counts[0],
                   counts[1], mismatched, shared);
    else
        fmt::print("{}: {} of {} launches differ\n", matches ? "match" : "mismatch", mismatched, shared);
    return matches;
}

} // namespace

int compareCommand(const CompareOptions &options) try {
    const bool matches = compareSnapshots(options);
    if (std::fflush(stdout) != 0)
        failSystemCall("write", "the report");
    return matches ? 0 : mismatchStatus;
} catch (const std::exception &problem) {
    if (options.json)
        (void)std::printf("],\"launch_counts\":null,\"match\":false,\"error\":%s}\n", dumped(problem.what()).c_str());
    fmt::print(stderr, "microcuda: {}\n", printable(problem.what()));
    return snapshotErrorStatus;
}

} // namespace microcuda::cli

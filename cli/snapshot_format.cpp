// Readers pass over fields that they do not know, so the format's number changes only when a meaning does.
#include "cli/snapshot_format.h"

#include "libcuda/snapshot/staging.h"
#include "support/error.h"

#include <nlohmann/json.hpp>

namespace microcuda::cli {
namespace {

using Json = nlohmann::json;

constexpr int format = 1, maxNesting = 256;
constexpr const char *formatKey = "microcuda_snapshot", *indexFile = "index.json", *launchFile = "launch.json";

template <class Reader>
auto readJson(const Path &path, const Reader &read) try {
    bool isTime = false;
    const auto screen = [&](int depth, Json::parse_event_t event, Json &value) {
        if (depth > maxNesting) // the library copies and prints values by recursion
            fail(ErrorCode::InvalidValue, "{} nests more than {} deep; take the snapshot again", path.native(),
                 maxNesting);
        if (event == Json::parse_event_t::key)
            isTime = value == "milliseconds";
        else if (value.is_number_float() && !isTime) // it would cast any float to the integer that we ask for
            value = nullptr;
        return true;
    };
    return read(Json::parse(readFile(path), screen));
} catch (const Json::exception &problem) {
    fail(ErrorCode::InvalidValue, "{} is cut off or damaged; take the snapshot again ({})", path.native(),
         problem.what());
}

void writeJson(const Path &path, const Json &json) {
    replaceFile(path, json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
}

SavedLaunch launchWithoutValues(const Json &json) {
    return {json.at("kernel"), json.at("grid"), json.at("block"), json.at("shared_bytes"), json.at("milliseconds")};
}

} // namespace

SnapshotIndex readIndex(const Path &directory) {
    if (!isPresent(directory / indexFile))
        fail(ErrorCode::FileNotFound, "{} is not a snapshot: it has no {}", directory.native(), indexFile);
    return readJson(directory / indexFile, [&](const Json &json) -> SnapshotIndex {
        if (json.at(formatKey) != format)
            fail(ErrorCode::NotSupported,
                 "{} has snapshot format {}, and this release reads format {}; use a newer one", directory.native(),
                 json.at(formatKey).dump(), format);
        return {json.at("kernel"), json.at("launches"), json.at("problem").is_null() ? Json("") : json.at("problem")};
    });
}

void writeIndex(const Path &directory, const SnapshotIndex &index) {
    writeJson(directory / indexFile, {{formatKey, format},
                                      {"kernel", index.kernel},
                                      {"launches", index.launches},
                                      {"problem", index.problem.empty() ? Json() : Json(index.problem)}});
}

RawLaunch readRawLaunch(const Path &folder) {
    return readJson(folder / snapshot::rawFile, [](const Json &json) {
        RawLaunch raw{launchWithoutValues(json)};
        for (const Json &argument : json.at("arguments")) {
            raw.arguments.push_back({argument.at("bytes")});
            for (const Json &pointer : argument.at("pointers"))
                raw.arguments.back().pointers.push_back(
                    {pointer.at("at"), pointer.at("allocation"), pointer.at("offset"), pointer.at("size")});
        }
        return raw;
    });
}

SavedLaunch readLaunch(const Path &folder) {
    return readJson(folder / launchFile, [&](const Json &json) {
        SavedLaunch launch = launchWithoutValues(json);
        for (const Json &entry : json.at("values")) {
            const SavedValue value{entry.at("argument"), entry.at("at"),     entry.at("kind"),
                                   entry.at("type"),     entry.at("file"),   entry.at("file_bytes"),
                                   entry.at("begin"),    entry.at("offset"), entry.at("end")};
            if (value.file.contains('/') || value.begin > value.offset || value.offset > value.end ||
                value.end > value.fileBytes)
                fail(ErrorCode::InvalidValue, "{} is damaged at argument {}; take the snapshot again",
                     (folder / launchFile).native(), value.argument);
            launch.values.push_back(value);
        }
        return launch;
    });
}

void writeLaunch(const Path &folder, const SavedLaunch &launch) {
    Json values = Json::array();
    for (const SavedValue &value : launch.values)
        values.push_back({{"argument", value.argument},
                          {"at", value.at},
                          {"kind", value.kind},
                          {"type", value.type},
                          {"file", value.file},
                          {"file_bytes", value.fileBytes},
                          {"begin", value.begin},
                          {"offset", value.offset},
                          {"end", value.end}});
    writeJson(folder / launchFile, {{"kernel", launch.kernel},
                                    {"grid", launch.grid},
                                    {"block", launch.block},
                                    {"shared_bytes", launch.sharedBytes},
                                    {"milliseconds", launch.milliseconds},
                                    {"values", values}});
}

} // namespace microcuda::cli

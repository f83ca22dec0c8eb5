// The profiles that have names.
#include "pack-builder/builder.h"

#include "support/error.h"

namespace microcuda::builder {
namespace {

// What hosts that were written against the D4R runtime expect.
constexpr std::string_view d4r = R"(
switch-pattern D4R_ZLUDA_*
api-ceiling 12080
api-withhold cuGraph[A-Z]*
api-withhold cuStream*Captur*
api-unsupported cuArrayGetDescriptor
api-code future-version 801
api-code per-thread-stream 801
api-code unknown-name 500
api-code unknown-extra-key 801
api-code repeated-extra-key 1
)";

} // namespace

Profile loadProfile(const std::string &name) {
    if (name == "d4r")
        return parseProfile(d4r);
    if (!isPresent(name))
        fail(ErrorCode::InvalidValue, "there is no profile '{}'; use d4r or name a file", name);
    try {
        return parseProfile(readFile(name));
    } catch (const Error &problem) {
        fail(problem.code, "the profile {}: {}", name, problem.what());
    }
}

} // namespace microcuda::builder

// How a pack narrows the API that its program sees. The empty profile is the vendor's behaviour.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace microcuda {

// Requests to which a profile may give a result code of its own.
enum class Refusal : uint8_t {
    FutureVersion,    // cuGetProcAddress above the driver's version or the ceiling
    PerThreadStream,  // cuGetProcAddress with the per-thread default stream flag
    UnknownName,      // cuGetProcAddress of a name that is unknown or withheld
    UnknownExtraKey,  // a launch whose `extra` has a key that CUDA does not define
    RepeatedExtraKey, // a launch whose `extra` has a key twice
};

struct ApiProfile {
    int versionCeiling = 0; // 12080 for CUDA 12.8, or 0 for none
    // Shell patterns over names that have no _v2 or _ptsz suffix.
    std::vector<std::string> withheld;    // cuGetProcAddress does not know them
    std::vector<std::string> unsupported; // they return CUDA_ERROR_NOT_SUPPORTED
    std::map<Refusal, int> codes;

    // `name` may have a suffix.
    bool withholds(std::string_view name) const;
    bool refuses(std::string_view name) const;

    // `usual` is the vendor's answer, which may be success.
    int codeFor(Refusal refusal, int usual) const {
        const auto code = codes.find(refusal);
        return code == codes.end() ? usual : code->second;
    }
};

} // namespace microcuda

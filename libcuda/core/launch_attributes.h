// The attributes that streams, launches and kernel nodes share. Apart from priority and cooperation, they tune
// hardware that we do not have, so they are checked, kept and reported back.
#pragma once

#include "libcuda/core/cuda_api.h"

#include <cstdint>
#include <vector>

namespace microcuda {

class LaunchAttributes {
public:
    enum Holder : uint8_t { OfStream = 1, OfLaunch = 2, OfNode = 4 };

    // Both reject an attribute that such a holder does not have.
    void set(Holder holder, CUlaunchAttributeID id, const CUlaunchAttributeValue &value);
    CUlaunchAttributeValue get(Holder holder, CUlaunchAttributeID id) const;

    int priority() const { return valueOf(CU_LAUNCH_ATTRIBUTE_PRIORITY).priority; }
    bool isCooperative() const { return !values.empty() && valueOf(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative != 0; }
    bool has(CUlaunchAttributeID id) const;

private:
    CUlaunchAttributeValue valueOf(CUlaunchAttributeID id) const;

    std::vector<CUlaunchAttribute> values; // only those that were set
};

} // namespace microcuda

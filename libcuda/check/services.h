// How a launch is put under the checker.
#pragma once

#include "libcuda/check/regions.h"

#include <microcuda/kernel.h>

#include <memory>
#include <string_view>

namespace microcuda::check {

class BlockChecker;

// What the checker knows of a launch, beyond McLaunch.
struct LaunchFacts {
    std::string_view kernel;
    size_t parameterBytes = 0;
    uint32_t staticSharedBytes = 0;
    Moment moment = 0;
};

// Every frame is one of these, and gets a checker when it first needs one.
class CheckedFrame : public McFrame {
public:
    CheckedFrame();
    ~CheckedFrame();

    // The blocks that follow belong to this launch.
    void attach(const McLaunch &launch, const LaunchFacts &facts);
    void reportDeadlock() const noexcept;

    std::unique_ptr<BlockChecker> checker;
};

// `common`, with the checker behind it.
const McServices *checkedServices(const McServices &common);

} // namespace microcuda::check

#include "libcuda/nvidia/backend.h"

#include "libcuda/loader/sealed_mode.h"
#include "libcuda/nvidia/sealed_code.h"
#include "libcuda/nvidia/vendor.h"
#include "support/error.h"
#include "support/settings.h"

#include <array>

namespace microcuda::nvidia {
namespace {

Backend choose() {
    using enum Backend::Kind;
    const std::string wanted = setting("BACKEND").value_or("cpu");
    if (wanted == "cpu")
        return {Cpu, setting("BACKEND") ? "as requested" : "the default"};
    if (wanted != "nvidia" && wanted != "auto")
        return {Unusable, fmt::format("MICROCUDA_BACKEND={} names no back end; use cpu, nvidia or auto", wanted)};
    try {
        if (setting("CHECK").value_or("0") != "0")
            fail(ErrorCode::NotSupported, "MICROCUDA_CHECK works only on the CPU");
        if (wanted == "nvidia")
            return {Nvidia, fmt::format("as requested, through {}", vendorPath().native())};
        if (!loader::isSealed())
            return {Cpu, "there is no pack"};
        const std::string gpu = describeUsableGpu();
        return {Nvidia, fmt::format("the pack has code for {}, through {}", gpu, vendorPath().native())};
    } catch (const Error &problem) {
        return {wanted == "auto" ? Cpu : Unusable, problem.what()};
    }
}

} // namespace

const Backend &backend() {
    static const auto &value = *new Backend(choose()); // outlives the host's exit handlers
    return value;
}

std::string describeUsableGpu() try {
    check(VENDOR(cuInit)(0));
    std::array<char, 256> name = {};
    check(VENDOR(cuDeviceGetName)(name.data(), name.size() - 1, 0));
    const uint32_t architecture = architectureOf(0);
    if (loader::isSealed())
        requireCodeForAllModules(architecture);
    return fmt::format("{} (sm_{})", name.data(), architecture);
} catch (const Rejection &rejection) {
    fail(noDevice, "NVIDIA's driver has no usable GPU: {}", nameOfResult(rejection.code));
}

} // namespace microcuda::nvidia

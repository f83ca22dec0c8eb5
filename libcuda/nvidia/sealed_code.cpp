#include "libcuda/nvidia/sealed_code.h"

#include "libcuda/loader/sealed_mode.h"
#include "libcuda/nvidia/vendor.h"
#include "pack/gpu_target.h"
#include "pack/image.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

#include <mutex>

namespace microcuda::nvidia {
namespace {

const Manifest::Code &bestCode(const VerifiedPack &pack, const std::string &module, uint32_t architecture) {
    std::map<GpuTarget, const Manifest::Code *> usable;
    std::vector<std::string> targets;
    for (const Manifest::Code &code : pack.manifest().code) {
        if (code.module != module)
            continue;
        targets.push_back(code.target);
        if (const auto target = gpuTargetNamed(code.target); target && target->runsOn(architecture))
            usable[*target] = &code;
    }
    if (usable.empty())
        fail(ErrorCode::NoBinaryForGpu,
             "the pack {} has code for {}, none of which this GPU runs; build it with --target sm_{}",
             pack.directory().native(), join(targets, ", "), architecture);
    return *usable.rbegin()->second;
}

// A library may be loaded with no current context, but the linker needs one.
class SomeContext {
public:
    SomeContext() {
        CUcontext context = nullptr;
        check(VENDOR(cuCtxGetCurrent)(&context));
        isBorrowed = !context;
        if (isBorrowed) {
            check(VENDOR(cuDevicePrimaryCtxRetain)(&context, 0));
            VENDOR(cuCtxSetCurrent)(context);
        }
    }
    SomeContext(const SomeContext &) = delete;
    ~SomeContext() {
        if (isBorrowed) {
            VENDOR(cuCtxSetCurrent)(nullptr);
            VENDOR(cuDevicePrimaryCtxRelease_v2)(0);
        }
    }

private:
    bool isBorrowed;
};

// A module of several parts is sealed as a link container, and the vendor's linker joins them.
std::string linked(std::string code) {
    const std::vector<std::string_view> parts = linkInputsOf(code);
    if (parts.size() == 1)
        return code;
    const SomeContext context;
    CUlinkState state = nullptr;
    check(VENDOR(cuLinkCreate_v2)(0, nullptr, nullptr, &state));
    const std::shared_ptr<CUlinkState_st> owner(state, VENDOR(cuLinkDestroy));
    for (const std::string_view part : parts) {
        const bool isPtx = kindOf(part) == ImageKind::Text;
        std::string bytes(part);
        check(VENDOR(cuLinkAddData_v2)(state, isPtx ? CU_JIT_INPUT_PTX : CU_JIT_INPUT_CUBIN, bytes.data(),
                                       bytes.size() + isPtx, nullptr, 0, nullptr, nullptr));
    }
    void *cubin = nullptr;
    size_t size = 0;
    check(VENDOR(cuLinkComplete)(state, &cubin, &size));
    return {static_cast<const char *>(cubin), size};
}

} // namespace

const std::string &sealedCode(const std::string &identity, std::string_view name) {
    const uint32_t architecture = currentArchitecture();
    const Manifest::Image &image = loader::sealedImage(identity, name);
    const VerifiedPack &pack = loader::sealedPack();
    const Manifest::Code &code = bestCode(pack, image.module, architecture);

    static auto &mutex = *new std::mutex;
    static auto &kept = *new std::map<std::pair<const Manifest::Code *, uint32_t>, std::string>;
    const std::scoped_lock lock(mutex);
    std::string &bytes = kept[{&code, architecture}];
    if (bytes.empty()) {
        bytes = linked(pack.readCode(code).sharedObject);
        log(LogLevel::Info, fmt::format("took {} for {} from the pack", image.name, code.target));
    }
    return bytes;
}

void requireCodeForAllModules(uint32_t architecture) {
    const VerifiedPack &pack = loader::sealedPack();
    for (const auto &[identity, image] : pack.manifest().images)
        bestCode(pack, image.module, architecture);
}

} // namespace microcuda::nvidia

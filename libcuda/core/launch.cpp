#include "libcuda/core/launch.h"

#include "libcuda/check/mode.h"
#include "libcuda/check/regions.h"
#include "libcuda/core/device.h"
#include "libcuda/core/override.h"
#include "libcuda/core/profile.h"
#include "support/error.h"

#include <cstring>

namespace microcuda {
namespace {

std::atomic<uint64_t> gridsLaunched = 0;

uint64_t volume(Dim3 shape) { return uint64_t{shape[0]} * shape[1] * shape[2]; }

bool fits(Dim3 shape, Dim3 limit) {
    return shape[0] - 1 < limit[0] && shape[1] - 1 < limit[1] && shape[2] - 1 < limit[2]; // 0 wraps round
}

LaunchShape checkedShape(const Function &function, LaunchShape shape) {
    // A kernel that requires a block shape may be launched with none.
    if (const Dim3 &required = function.description.requiredBlock; required[0] != 0) {
        require(shape.block == required || shape.block == Dim3{1, 1, 1});
        shape.block = required;
    }
    require(fits(shape.grid, {device::maxGridWidth, device::maxGridHeight, device::maxGridHeight}));
    require(fits(shape.block, {device::maxThreadsPerBlock, device::maxThreadsPerBlock, device::maxBlockDepth}));
    require(volume(shape.block) <= function.maxThreads());
    require(shape.dynamicSharedBytes == 0 ||
            int64_t{shape.dynamicSharedBytes} <= function.attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));
    return shape;
}

// False if `extra` holds no arguments.
bool readPacked(std::span<std::byte> block, void **extra) {
    const void *buffer = nullptr;
    const void *size = nullptr;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER && extra[0] != CU_LAUNCH_PARAM_BUFFER_SIZE) {
            rejectUnlessProfileAllows(Refusal::UnknownExtraKey, CUDA_ERROR_INVALID_VALUE);
            continue;
        }
        const void *&value = extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER ? buffer : size;
        if (value)
            rejectUnlessProfileAllows(Refusal::RepeatedExtraKey, CUDA_SUCCESS);
        value = extra[1];
    }
    if (!buffer && !size)
        return false;
    require(buffer && size);
    const size_t bytes = *static_cast<const size_t *>(size);
    require(bytes != 0 || block.empty());
    require(bytes <= block.size(), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    std::memcpy(block.data(), buffer, bytes);
    return true;
}

void readPointers(std::span<std::byte> block, const KernelDescription &kernel, void **pointers) {
    for (const Parameter &parameter : kernel.parameters) {
        require(pointers && *pointers);
        std::memcpy(&block[parameter.offset], *pointers++, parameter.size);
    }
}

} // namespace

KernelLaunch::KernelLaunch(std::shared_ptr<Function> function, LaunchShape shape, void **pointers, void **extra,
                           LaunchAttributes attributes)
    : function(std::move(function)), shape(checkedShape(*this->function, shape)),
      parameters(this->function->description.parameterBytes) {
    wasPacked = extra && readPacked(parameters.bytes(), extra);
    if (wasPacked)
        require(!pointers);
    else
        readPointers(parameters.bytes(), this->function->description, pointers);
    setAttributes(std::move(attributes));

    if (this->function->native)
        return;
    code = &this->function->codeFor(this->shape.block);
    if (code->variant.localBytesPerThread > device::maxLocalBytesPerThread)
        fail(ErrorCode::LaunchOutOfResources, "kernel {} needs {} bytes of local memory a thread; the most is {}",
             code->variant.kernel, code->variant.localBytesPerThread, device::maxLocalBytesPerThread);
}

void KernelLaunch::setAttributes(LaunchAttributes attributes) {
    require(!attributes.isCooperative() || volume(shape.grid) <= residentBlocks(),
            CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    this->attributes = std::move(attributes);
}

uint32_t KernelLaunch::residentBlocks() const {
    return function->occupancy(volume(shape.block), shape.dynamicSharedBytes) * device::multiprocessors();
}

cpu::CommandPtr KernelLaunch::command() const {
    if (function->native && check::isOn())
        check::noteAllWritten();
    if (function->native)
        return function->native->command(*this);
    Context &context = *function->context;
    const KernelVariant &variant = code->variant;
    const auto toAbi = [](Dim3 shape) { return McDim3{.x = shape[0], .y = shape[1], .z = shape[2]}; };
    return cpu::kernelCommand({
        .launch = {.grid = toAbi(shape.grid),
                   .block = toAbi(shape.block),
                   .module_data = reinterpret_cast<uint8_t *>(function->module->data()),
                   .grid_id = gridsLaunched.fetch_add(1, std::memory_order_relaxed) + 1,
                   .dynamic_shared_bytes = shape.dynamicSharedBytes,
                   .local_bytes = variant.localBytesPerThread +
                                  (variant.needsStack ? static_cast<uint32_t>(context.stackBytes()) : 0),
                   .multiprocessors = device::multiprocessors()},
        .parameters = parameters,
        .code = code,
        .residentBlocks = variant.entry == KernelVariant::Entry::StepWarp ? residentBlocks() : 0,
        .isCooperative = attributes.isCooperative(),
        .context = &context.services,
        .wasBrief = &function->wasBrief,
        .owner = function,
        .staticSharedBytes = function->description.staticSharedBytes,
    });
}

} // namespace microcuda

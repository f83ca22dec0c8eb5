// Every way of launching a kernel.
#include "libcuda/api/entry.h"
#include "libcuda/core/operation.h"

#include <cstring>

namespace microcuda::api {
namespace {

constexpr size_t mostStagedBytes = 32764;

void launch(Stream &stream, CUfunction handle, LaunchShape shape, void **pointers, void **extra,
            LaunchAttributes attributes = {}) {
    std::shared_ptr<Function> function = Function::named(handle, *stream.context);
    require(function->context == stream.context, CUDA_ERROR_INVALID_HANDLE);
    invalidatingOnFailure(stream, [&] {
        enqueue(stream, KernelLaunch(std::move(function), shape, pointers, extra, std::move(attributes)));
    });
}

void stageParameter(Function &function, int offset, const void *value, size_t bytes) {
    require(value && offset >= 0 && offset + bytes <= mostStagedBytes);
    const std::scoped_lock guard(function.staged.mutex);
    std::vector<std::byte> &parameters = function.staged.parameters;
    parameters.resize(std::max(parameters.size(), offset + bytes));
    std::memcpy(parameters.data() + offset, value, bytes);
}

} // namespace

ENTRY(cuLaunchKernel, CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
      unsigned blockY, unsigned blockZ, unsigned sharedBytes, Stream &stream, void **pointers, void **extra) {
    launch(stream, function, {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes}, pointers, extra);
}

ENTRY(cuLaunchCooperativeKernel, CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
      unsigned blockY, unsigned blockZ, unsigned sharedBytes, Stream &stream, void **pointers) {
    LaunchAttributes attributes;
    attributes.set(LaunchAttributes::OfLaunch, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1});
    launch(stream, function, {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes}, pointers, nullptr,
           std::move(attributes));
}

ENTRY(cuLaunchCooperativeKernelMultiDevice, Call call, const CUDA_LAUNCH_PARAMS &only, unsigned devices,
      unsigned flags) {
    requireFlags(flags, CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_PRE_LAUNCH_SYNC |
                            CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_POST_LAUNCH_SYNC);
    require(devices == 1);
    const std::shared_ptr<Stream> stream = call.stream(only.hStream);
    require(stream->role == Stream::Role::Created, CUDA_ERROR_INVALID_HANDLE);
    cuLaunchCooperativeKernelBody(only.function, only.gridDimX, only.gridDimY, only.gridDimZ, only.blockDimX,
                                  only.blockDimY, only.blockDimZ, only.sharedMemBytes, *stream, only.kernelParams);
}

ENTRY(cuLaunchKernelEx, Call call, const CUlaunchConfig &config, CUfunction function, void **pointers, void **extra) {
    const std::shared_ptr<Stream> stream = call.stream(config.hStream);
    require(config.attrs || config.numAttrs == 0);
    LaunchAttributes attributes;
    // These may fire before the kernel ends. Firing when it does is also allowed.
    std::vector<std::shared_ptr<Event>> events;
    for (const CUlaunchAttribute &attribute : std::span(config.attrs, config.numAttrs)) {
        attributes.set(LaunchAttributes::OfLaunch, attribute.id, attribute.value);
        if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
            attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) {
            events.push_back(Event::get(attribute.value.programmaticEvent.event));
            require(!events.back()->isTimed());
        }
    }
    launch(*stream, function,
           {{config.gridDimX, config.gridDimY, config.gridDimZ},
            {config.blockDimX, config.blockDimY, config.blockDimZ},
            config.sharedMemBytes},
           pointers, extra, std::move(attributes));
    for (const std::shared_ptr<Event> &event : events)
        recordEvent(*event, *stream);
}

ENTRY(cuFuncSetBlockShape, Function &function, unsigned x, unsigned y, unsigned z) {
    require(x - 1 < device::maxThreadsPerBlock && y - 1 < device::maxThreadsPerBlock && z - 1 < device::maxBlockDepth &&
            x * y * z <= device::maxThreadsPerBlock);
    const std::scoped_lock guard(function.staged.mutex);
    function.staged.block = {x, y, z};
}

ENTRY(cuFuncSetSharedSize, Function &function, unsigned bytes) {
    require(std::cmp_less_equal(bytes, function.attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)));
    const std::scoped_lock guard(function.staged.mutex);
    function.staged.sharedBytes = bytes;
}

ENTRY(cuParamSetSize, Function &function, unsigned bytes) {
    require(bytes <= mostStagedBytes);
    const std::scoped_lock guard(function.staged.mutex);
    function.staged.parameterBytes = bytes;
}

ENTRY(cuParamSeti, Function &function, int offset, unsigned value) {
    stageParameter(function, offset, &value, sizeof value);
}

ENTRY(cuParamSetf, Function &function, int offset, float value) {
    stageParameter(function, offset, &value, sizeof value);
}

ENTRY(cuParamSetv, Function &function, int offset, const void *value, unsigned bytes) {
    stageParameter(function, offset, value, bytes);
}

ENTRY(cuLaunchGridAsync, Function &function, unsigned width, unsigned height, Stream &stream) {
    std::unique_lock guard(function.staged.mutex);
    const LaunchShape shape{{width, height, 1}, function.staged.block, function.staged.sharedBytes};
    size_t bytes = function.staged.parameterBytes;
    std::vector<std::byte> parameters = function.staged.parameters;
    guard.unlock();

    parameters.resize(bytes + 1);
    std::array<void *, 5> extra = {CU_LAUNCH_PARAM_BUFFER_POINTER, parameters.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                                   &bytes, CU_LAUNCH_PARAM_END};
    launch(stream, function.handle(), shape, nullptr, extra.data());
}

ENTRY(cuLaunchGrid, Stream &stream, Function &function, unsigned width, unsigned height) {
    cuLaunchGridAsyncBody(function, width, height, stream);
}

ENTRY(cuLaunch, Stream &stream, Function &function) { cuLaunchGridAsyncBody(function, 1, 1, stream); }

} // namespace microcuda::api

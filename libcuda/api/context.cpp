// Contexts, the primary one among them, and each thread's stack of them.
#include "libcuda/api/entry.h"

#include <bit>

namespace microcuda::api {
namespace {

constexpr unsigned firstWideApiVersion = 3020;

void checkFlags(unsigned flags) {
    requireFlags(flags, CU_CTX_FLAGS_MASK);
    require(std::popcount(flags & CU_CTX_SCHED_MASK) <= 1);
}

struct Primary {
    void deactivate() {
        context.deactivate();
        flags = 0;
    }

    Context &context = Context::primary();
    std::mutex mutex;
    unsigned flags = 0; // which it has when it becomes active
    unsigned retains = 0;
};

Primary &primary() {
    static Primary &primary = *new Primary;
    return primary;
}

std::vector<Context *> &contextStack() { return ThreadState::get().contexts; }

void destroy(Context &context) {
    require(!context.isPrimary(), CUDA_ERROR_INVALID_CONTEXT);
    context.deactivate();
    context.destroy();
    if (ThreadState::get().top() == &context)
        contextStack().pop_back();
}

} // namespace

ENTRY(cuDevicePrimaryCtxRetain, CUcontext &handle, Device /*device*/) {
    const std::scoped_lock guard(primary().mutex);
    if (!primary().context.isActive()) {
        device::checkHealth();
        primary().context.activate(primary().flags | CU_CTX_MAP_HOST);
    }
    ++primary().retains;
    handle = primary().context.handle();
}

ENTRY(cuDevicePrimaryCtxRelease_v2, Device /*device*/) {
    const std::scoped_lock guard(primary().mutex);
    require(primary().retains != 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--primary().retains == 0)
        primary().deactivate();
}

ENTRY(cuDevicePrimaryCtxReset_v2, Device /*device*/) {
    const std::scoped_lock guard(primary().mutex);
    primary().deactivate();
}

ENTRY(cuDevicePrimaryCtxSetFlags_v2, Device /*device*/, unsigned flags) {
    checkFlags(flags);
    require((flags & CU_CTX_MAP_HOST) == 0);
    const std::scoped_lock guard(primary().mutex);
    primary().flags = flags;
    primary().context.flags = flags | CU_CTX_MAP_HOST;
}

ENTRY(cuDevicePrimaryCtxSetFlags, Device device, unsigned flags) {
    require(!primary().context.isActive(), CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE);
    cuDevicePrimaryCtxSetFlags_v2Body(device, flags);
}

ENTRY(cuDevicePrimaryCtxGetState, Device /*device*/, unsigned &flags, int &isActive) {
    const std::scoped_lock guard(primary().mutex);
    flags = primary().flags;
    isActive = primary().context.isActive() ? 1 : 0;
}

ENTRY(cuCtxCreate_v2, CUcontext &handle, unsigned flags, Device /*device*/) {
    checkFlags(flags);
    device::checkHealth();
    handle = contextStack().emplace_back(&Context::make(flags))->handle();
}

ENTRY(cuCtxCreate_v3, CUcontext &handle, CUexecAffinityParam *affinities, int count, unsigned flags, Device device) {
    require(affinities || count == 0);
    require(count == 0, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
    cuCtxCreate_v2Body(handle, flags, device);
}

ENTRY(cuCtxCreate_v4, CUcontext &handle, CUctxCreateParams *given, unsigned flags, Device device) {
    const CUctxCreateParams parameters = given ? *given : CUctxCreateParams{};
    require(!parameters.cigParams, CUDA_ERROR_NOT_SUPPORTED);
    cuCtxCreate_v3Body(handle, parameters.execAffinityParams, parameters.numExecAffinityParams, flags, device);
}

ENTRY(cuCtxDestroy_v2, CUcontext handle) {
    require(handle);
    destroy(*Context::get(handle));
}

ENTRY(cuCtxAttach, CUcontext &handle, unsigned flags) {
    require(flags == 0);
    Context &context = Context::current().usable();
    if (!context.isPrimary())
        ++context.attachments;
    handle = context.handle();
}

ENTRY(cuCtxDetach, CUcontext handle) {
    Context &context = *Context::get(handle);
    require(ThreadState::get().top() == &context, CUDA_ERROR_INVALID_CONTEXT);
    if (!context.isPrimary() && --context.attachments == 0)
        destroy(context);
}

ENTRY(cuCtxPushCurrent_v2, CUcontext handle) {
    require(handle);
    contextStack().push_back(Context::get(handle).get());
}

ENTRY(cuCtxPopCurrent_v2, CUcontext *handle) {
    require(!contextStack().empty(), CUDA_ERROR_INVALID_CONTEXT);
    storeIfWanted(handle, contextStack().back()->handle());
    contextStack().pop_back();
}

ENTRY(cuCtxSetCurrent, CUcontext handle) {
    Context *context = handle ? Context::get(handle).get() : nullptr;
    std::vector<Context *> &stack = contextStack();
    if (!stack.empty())
        stack.pop_back();
    if (context)
        stack.push_back(context);
}

ENTRY(cuCtxGetCurrent, CUcontext &handle) {
    rejectInHostFunction();
    const Context *context = ThreadState::get().top();
    handle = context ? context->handle() : nullptr;
}

ENTRY(cuCtxGetDevice_v2, CUdevice *device, CUcontext handle) {
    (void)Context::named(handle);
    require(device);
    *device = 0;
}

ENTRY(cuCtxGetDevice, CUdevice *device) { cuCtxGetDevice_v2Body(device, nullptr); }

ENTRY(cuCtxGetFlags, unsigned &flags) { flags = Context::current().flags; }

ENTRY(cuCtxSetFlags, Context &context, unsigned flags) {
    checkFlags(flags);
    context.flags = (flags & ~CU_CTX_MAP_HOST) | (context.flags & CU_CTX_MAP_HOST);
}

ENTRY(cuCtxGetId, Context &context, unsigned long long &id) { id = context.id(); }

ENTRY(cuCtxGetApiVersion, Context & /*context*/, unsigned &version) { version = firstWideApiVersion; }

ENTRY(cuCtxSynchronize_v2, Context &context) {
    rejectIfCapturing(context);
    context.synchronize();
}

ENTRY(cuCtxSynchronize, Context &context) { cuCtxSynchronize_v2Body(context); }

ENTRY(cuCtxGetLimit, Context &context, size_t &value, CUlimit limit) { value = context.limit(limit); }

ENTRY(cuCtxSetLimit, Context &context, CUlimit limit, size_t value) {
    rejectIfUnsafe();
    context.setLimit(limit, value);
}

ENTRY(cuCtxGetCacheConfig, Context &context, CUfunc_cache &config) { config = context.cacheConfig; }

ENTRY(cuCtxSetCacheConfig, Context &context, CUfunc_cache config) {
    rejectIfUnsafe();
    require(config <= CU_FUNC_CACHE_PREFER_EQUAL);
    context.cacheConfig = config;
}

// The width of a shared memory bank has been fixed since Maxwell.
ENTRY(cuCtxGetSharedMemConfig, Context & /*context*/, CUsharedconfig &config) {
    config = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE;
}

ENTRY(cuCtxSetSharedMemConfig, Context & /*context*/, CUsharedconfig config) {
    require(config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
}

ENTRY(cuCtxGetStreamPriorityRange, Context & /*context*/, int *least, int *greatest) {
    storeIfWanted(least, device::leastPriority);
    storeIfWanted(greatest, device::greatestPriority);
}

// No line of the cache persists, so there is nothing to reset.
ENTRY(cuCtxResetPersistingL2Cache, Context & /*context*/) {}

ENTRY(cuCtxGetExecAffinity, Context & /*context*/, CUexecAffinityParam &affinity, CUexecAffinityType type) {
    require(type == CU_EXEC_AFFINITY_TYPE_SM_COUNT, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
    affinity = {.type = type, .param = {.smCount = {device::multiprocessors()}}};
}

ENTRY(cuCtxRecordEvent, CUcontext handle, Event &event) {
    Context &context = Context::get(handle)->usable();
    require(event.context == &context, CUDA_ERROR_INVALID_HANDLE);
    rejectIfCapturing(context);
    const auto marker = std::make_shared<Timestamp>();
    marker->follow(joined(context.pendingWork(Context::Streams::All)));
    marker->submit();
    event.setMarker(marker);
}

ENTRY(cuCtxWaitEvent, CUcontext handle, Event &event) {
    Context &context = Context::get(handle)->usable();
    rejectIfCapturing(context);
    rejectIfCaptured(event);
    context.holdStreamsFor(event.marker());
}

// These mark a range for a profiler. As with NVIDIA's driver, they succeed when none is attached.
ENTRY(cuProfilerStart, Context & /*context*/) {}
ENTRY(cuProfilerStop, Context & /*context*/) {}

// Peers are on different devices.
ENTRY(cuCtxEnablePeerAccess, Context & /*context*/, CUcontext peer, unsigned flags) {
    (void)Context::get(peer);
    require(flags == 0);
    reject(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
}

ENTRY(cuCtxDisablePeerAccess, Context & /*context*/, CUcontext peer) {
    (void)Context::get(peer);
    reject(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
}

} // namespace microcuda::api

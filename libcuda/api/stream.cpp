// Streams and events.
#include "libcuda/api/entry.h"
#include "libcuda/core/operation.h"
#include "libcuda/cpu/fault.h"
#include "libcuda/cpu/host_threads.h"
#include "libcuda/cpu/workers.h"

namespace microcuda::api {
namespace {

void enqueueValueOperation(Stream &stream, CUstreamBatchMemOpType type, CUdeviceptr address, uint64_t value,
                           unsigned flags) {
    const CUstreamBatchMemOpParams operation{
        .waitValue = {.operation = type, .address = address, .value64 = value, .flags = flags}};
    enqueue(stream, ValueOperations(*stream.context, {&operation, 1}));
}

const Timestamp &timestampOf(const cpu::CommandPtr &marker) { return static_cast<const Timestamp &>(*marker); }

} // namespace

ENTRY(cuStreamSetAttribute, Stream &stream, CUstreamAttrID id, const CUstreamAttrValue &value) {
    const std::scoped_lock guard(graphMutex());
    stream.attributes.set(LaunchAttributes::OfStream, id, value);
    stream.priority = stream.attributes.priority();
}

ENTRY(cuStreamGetAttribute, Stream &stream, CUstreamAttrID id, CUstreamAttrValue &value) {
    const std::scoped_lock guard(graphMutex());
    value = stream.attributes.get(LaunchAttributes::OfStream, id);
}

ENTRY(cuStreamCopyAttributes, Stream &to, Stream &from) {
    require(to.context == from.context);
    const std::scoped_lock guard(graphMutex());
    to.attributes = from.attributes;
    to.priority = to.attributes.priority();
}

ENTRY(cuStreamCreateWithPriority, Context &context, CUstream &handle, unsigned flags, int priority) {
    requireFlags(flags, CU_STREAM_NON_BLOCKING);
    const std::shared_ptr<Stream> stream = Stream::create(context, Stream::Role::Created, flags);
    if (priority != 0)
        cuStreamSetAttributeBody(*stream, CU_LAUNCH_ATTRIBUTE_PRIORITY, {.priority = priority});
    context.addStream(stream);
    handle = stream->handle();
}

ENTRY(cuStreamCreate, Context &context, CUstream &handle, unsigned flags) {
    cuStreamCreateWithPriorityBody(context, handle, flags, 0);
}

ENTRY(cuStreamDestroy_v2, CUstream handle) {
    const std::shared_ptr<Stream> stream = Stream::get(handle);
    stream->context->usable();
    stream->destroy();
}

ENTRY(cuStreamGetFlags, Stream &stream, unsigned &flags) {
    rejectIfCapturing(stream);
    flags = stream.flags;
}

ENTRY(cuStreamGetPriority, Stream &stream, int &priority) { priority = stream.priority; }

ENTRY(cuStreamGetId, Stream &stream, unsigned long long &id) {
    rejectIfCapturing(stream);
    id = stream.id;
}

ENTRY(cuStreamGetDevice, Stream &stream, CUdevice &device) {
    rejectIfCapturing(stream);
    device = 0;
}

ENTRY(cuStreamGetCtx, Stream &stream, CUcontext &context) { context = stream.context->handle(); }

ENTRY(cuStreamGetCtx_v2, Stream &stream, CUcontext *context, CUgreenCtx *greenContext) {
    require(context || greenContext);
    storeIfWanted(context, stream.context->handle());
    storeIfWanted(greenContext, nullptr);
}

ENTRY(cuStreamGetGreenCtx, Stream & /*stream*/, CUgreenCtx &greenContext) { greenContext = nullptr; }

POLLING_ENTRY(cuStreamQuery, Stream &stream) {
    rejectIfCapturing(stream);
    rejectIfUnsafe();
    if (!stream.isIdle())
        return false;
    cpu::flushDeviceOutput();
    device::checkHealth();
    return true;
}

ENTRY(cuStreamSynchronize, Stream &stream) {
    rejectIfCapturing(stream);
    rejectIfUnsafe();
    stream.synchronize();
}

ENTRY(cuStreamWaitEvent, Stream &stream, CUevent event, unsigned flags) {
    requireFlags(flags, CU_EVENT_WAIT_EXTERNAL);
    invalidatingOnFailure(stream, [&] { waitForEvent(stream, *Event::get(event), flags == CU_EVENT_WAIT_EXTERNAL); });
}

ENTRY(cuLaunchHostFunc, Stream &stream, CUhostFn function, void *data) {
    enqueue(stream, HostCall({.fn = function, .userData = data}));
}

// Unlike a host function, a callback runs after a fault too, and is told of it.
ENTRY(cuStreamAddCallback, Call call, CUstream handle, CUstreamCallback callback, void *data, unsigned flags) {
    const std::shared_ptr<Stream> stream = call.stream(handle);
    require(callback && flags == 0);
    rejectIfCapturing(*stream);
    stream->append(cpu::hostCommand([=] {
        cpu::flushDeviceOutput();
        callback(handle, static_cast<CUresult>(cpu::deviceFault.load()), data);
    }));
}

ENTRY(cuStreamWaitValue32_v2, Stream &stream, CUdeviceptr address, uint32_t value, unsigned flags) {
    enqueueValueOperation(stream, CU_STREAM_MEM_OP_WAIT_VALUE_32, address, value, flags);
}

ENTRY(cuStreamWaitValue64_v2, Stream &stream, CUdeviceptr address, uint64_t value, unsigned flags) {
    enqueueValueOperation(stream, CU_STREAM_MEM_OP_WAIT_VALUE_64, address, value, flags);
}

ENTRY(cuStreamWriteValue32_v2, Stream &stream, CUdeviceptr address, uint32_t value, unsigned flags) {
    enqueueValueOperation(stream, CU_STREAM_MEM_OP_WRITE_VALUE_32, address, value, flags);
}

ENTRY(cuStreamWriteValue64_v2, Stream &stream, CUdeviceptr address, uint64_t value, unsigned flags) {
    enqueueValueOperation(stream, CU_STREAM_MEM_OP_WRITE_VALUE_64, address, value, flags);
}

ENTRY(cuStreamBatchMemOp_v2, Stream &stream, unsigned count, const CUstreamBatchMemOpParams *operations,
      unsigned flags) {
    require(flags == 0);
    enqueue(stream, ValueOperations(*stream.context, {operations, count}));
}

ENTRY(cuEventCreate, Context &context, CUevent &handle, unsigned flags) {
    requireFlags(flags, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS);
    require((flags & CU_EVENT_INTERPROCESS) == 0 || (flags & CU_EVENT_DISABLE_TIMING) != 0);
    handle = Event::create(context, flags)->handle();
}

ENTRY(cuEventDestroy_v2, Event &event) { event.destroy(); }

ENTRY(cuEventRecordWithFlags, Event &event, Stream &stream, unsigned flags) {
    requireFlags(flags, CU_EVENT_RECORD_EXTERNAL);
    require(event.context == stream.context, CUDA_ERROR_INVALID_HANDLE);
    recordEvent(event, stream, flags == CU_EVENT_RECORD_EXTERNAL);
}

ENTRY(cuEventRecord, Event &event, Stream &stream) { cuEventRecordWithFlagsBody(event, stream, 0); }

POLLING_ENTRY(cuEventQuery, Event &event) {
    rejectIfCaptured(event);
    rejectIfUnsafe();
    if (!cpu::isDone(event.marker()))
        return false;
    device::checkHealth();
    return true;
}

ENTRY(cuEventSynchronize, Event &event) {
    rejectIfCaptured(event);
    rejectIfUnsafe();
    rejectInHostFunction();
    cpu::waitFor(event.marker());
    afterSynchronizing();
}

POLLING_ENTRY(cuEventElapsedTime_v2, float *milliseconds, Event &start, Event &end) {
    rejectIfCaptured(start, Harm::None);
    rejectIfCaptured(end, Harm::None);
    const cpu::CommandPtr first = start.marker();
    const cpu::CommandPtr second = end.marker();
    require(milliseconds && start.isTimed() && end.isTimed() && first && second && start.context == end.context,
            CUDA_ERROR_INVALID_HANDLE);
    if (!first->isDone() || !second->isDone())
        return false;
    const auto elapsed = static_cast<int64_t>(timestampOf(second).nanoseconds - timestampOf(first).nanoseconds);
    *milliseconds = static_cast<float>(static_cast<double>(elapsed) / 1e6);
    return true;
}

} // namespace microcuda::api

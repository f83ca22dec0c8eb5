"""What each call does to a capture, and the less common ways of building one."""

from harness import *


def each_during_capture(actions, mode="GLOBAL"):
    return {name: during_capture(action, mode) for name, action in actions.items()}


@case
def stream_queries():
    value = ints(*[0] * 16)
    return each_during_capture(
        {
            "priority": lambda stream: cu.StreamGetPriority(stream, OUT),
            "id": lambda stream: cu.StreamGetId(stream, OUT).status,
            "context": lambda stream: cu.StreamGetCtx(stream, OUT),
            "context v2": lambda stream: cu["cuStreamGetCtx_v2"](stream, OUT, OUT),
            "device": lambda stream: cu.StreamGetDevice(stream, OUT),
            "get attribute": lambda stream: cu.StreamGetAttribute(stream, LAUNCH_ATTRIBUTE_PRIORITY, value),
            "set attribute": lambda stream: cu.StreamSetAttribute(stream, LAUNCH_ATTRIBUTE_PRIORITY, value),
            "legacy flags": lambda _: cu.StreamGetFlags(None, OUT),
            "legacy query": lambda _: cu.StreamQuery(None),
        }
    )


@case
def stream_work():
    pointer, shared, executable = alloc(), managed(), instantiate(new_graph())
    attributes = CopyAttributes(MEMCPY_SRC_ACCESS_ORDER_STREAM)
    return each_during_capture(
        {
            "callback": lambda stream: cu.StreamAddCallback(stream, StreamCallback(lambda *_: None), None, 0),
            "graph launch": lambda stream: cu.GraphLaunch(executable, stream),
            "graph upload": lambda stream: cu.GraphUpload(executable, stream),
            "prefetch": lambda stream: cu.MemPrefetchAsync(shared, 4096, DEVICE_0, 0, stream),
            "attach": lambda stream: cu.StreamAttachMemAsync(stream, shared, 0, MEM_ATTACH_GLOBAL),
            "write value": lambda stream: cu.StreamWriteValue32(stream, pointer, 1, 0),
            "from pageable": lambda stream: cu.MemcpyHtoDAsync(pointer, pageable(), 4, stream),
            "to pageable": lambda stream: cu.MemcpyDtoHAsync(pageable(), pointer, 4, stream),
            "batch": lambda stream: cu.MemcpyBatchAsync(
                [pointer], [pointer + 8], [4], 1, attributes, u64(0), 1, stream
            ),
            "free": lambda stream: cu.MemFreeAsync(pointer, stream),
        }
    )


@case
def failed_calls():
    return each_during_capture(
        {
            "copy": lambda stream: cu.MemcpyDtoDAsync(0, 0, 4, stream),
            "launch": lambda stream: launch(None, stream=stream),
            "host function": lambda stream: cu.LaunchHostFunc(stream, None, None),
            "record": lambda stream: cu.EventRecord(None, stream),
            "wait": lambda stream: cu.StreamWaitEvent(stream, None, 0),
            "wait flags": lambda stream: cu.StreamWaitEvent(stream, new_event(), 8),
            "allocate": lambda stream: cu.MemAllocAsync(None, 16, stream),
            "dependencies": lambda stream: cu.StreamUpdateCaptureDependencies(stream, None, None, 0, 8),
        }
    )


@case
def unsafe_calls():
    pointer, spare, host, event, other = alloc(), alloc(), pinned(), recorded(non_blocking()), non_blocking()
    module, pooled, pool = load(kernels.BASIC), ok.MemAllocAsync(OUT, 16, other), new_pool()
    return each_during_capture(
        {
            "free": lambda _: cu.MemFree(spare),
            "free null": lambda _: cu.MemFree(0),
            "host alloc": lambda _: cu.MemAllocHost(OUT, 16),
            "free host": lambda _: cu.MemFreeHost(host),
            "managed": lambda _: cu.MemAllocManaged(OUT, 16, MEM_ATTACH_GLOBAL),
            "register": lambda _: cu.MemHostRegister(pageable(), 4096, 0),
            "info": lambda _: cu.MemGetInfo(OUT, OUT).status,
            "event query": lambda _: cu.EventQuery(event),
            "event synchronize": lambda _: cu.EventSynchronize(event),
            "stream query": lambda _: cu.StreamQuery(other),
            "stream synchronize": lambda _: cu.StreamSynchronize(other),
            "load": lambda _: cu.ModuleLoadData(OUT, kernels.BASIC),
            "unload": lambda _: cu.ModuleUnload(module),
            "limit": lambda _: cu.CtxSetLimit(LIMIT_STACK_SIZE, 2048),
            "copy": lambda _: cu.MemcpyHtoD(pointer, b"abcd", 4),
            "memset": lambda _: cu.MemsetD8(pointer, 0, 4),
            "per-thread copy": lambda _: cu["cuMemcpyHtoD_v2_ptds"](pointer, b"abcd", 4),
            "pool alloc": lambda _: cu.MemAllocAsync(OUT, 16, other),
            "pool free": lambda _: cu.MemFreeAsync(pooled, other),
            "pool trim": lambda _: cu.MemPoolTrimTo(pool, 0),
            "instantiate": lambda _: cu.GraphInstantiateWithFlags(OUT, new_graph(), 0),
            "array": lambda _: try_array(8),
        }
    )


@case
def relaxed_mode():
    pointer, other = alloc(), non_blocking()
    return each_during_capture(
        {
            "free": lambda _: cu.MemFree(pointer),
            "other stream": lambda _: cu.StreamSynchronize(other),
            "context": lambda _: cu.CtxSynchronize(),
            "own stream": cu.StreamSynchronize,
        },
        "RELAXED",
    )


@case
def blocking_calls_on_a_capturing_per_thread_stream():
    pointer, answers = alloc(), []
    for symbol, arguments in (("cuMemcpyHtoD_v2_ptds", (b"abcd", 4)), ("cuMemsetD8_v2_ptds", (1, 4))):
        capturing(stream=STREAM_PER_THREAD)
        answers.append([cu[symbol](pointer, *arguments), cu.StreamEndCapture(STREAM_PER_THREAD, OUT)])
    return answers


@case
def event_after_the_capture():
    stream = capturing()
    event = recorded(stream)
    end_capture(stream)
    return [
        cu.EventQuery(event),
        cu.EventSynchronize(event),
        cu.StreamWaitEvent(new_stream(), event, 0),
        cu.EventElapsedTime(OUT, event, event),
        during_capture(lambda other: cu.StreamWaitEvent(other, event, 0)),
        cu.EventRecord(event, stream),
        cu.EventSynchronize(event),
    ]


@case
def events():
    return each_during_capture(
        {
            "never recorded": lambda stream: cu.StreamWaitEvent(stream, new_event(), 0),
            "synchronize": lambda stream: cu.EventSynchronize(recorded(stream)),
            "elapsed": lambda stream: cu.EventElapsedTime(OUT, recorded(stream), recorded(stream)),
            "legacy waits": lambda stream: cu.StreamWaitEvent(None, recorded(stream), 0),
            "forked with no work": lambda stream: cu.StreamWaitEvent(new_stream(), recorded(stream), 0),
            "destroyed": lambda stream: cu.EventDestroy(recorded(stream)),
            "external wait for a captured one": lambda stream: cu.StreamWaitEvent(
                stream, recorded(stream), EVENT_WAIT_EXTERNAL
            ),
        }
    )


@case
def external_events():
    event, other = new_event(), recorded()
    outside = cu.StreamWaitEvent(new_stream(), other, EVENT_WAIT_EXTERNAL)
    stream = capturing()
    ok.EventRecordWithFlags(event, stream, EVENT_RECORD_EXTERNAL)
    ok.StreamWaitEvent(stream, other, EVENT_WAIT_EXTERNAL)
    return [outside, shape(end_capture(stream)), cu.EventQuery(event)]


@case
def redundant_edges_and_empty_work():
    empty, pointer, stream = basic("empty"), alloc(), capturing()
    ok.MemsetD8Async(pointer, 0, 4, stream)
    early = recorded(stream)
    launch(empty, stream=stream).check()
    ok.StreamWaitEvent(stream, early, 0)
    ok.MemsetD8Async(pointer, 0, 0, stream)
    ok.MemcpyDtoDAsync(pointer, pointer + 8, 0, stream)
    ok.StreamWriteValue32(stream, pointer, 1, 0)
    return shape(end_capture(stream))


@case
def into_an_existing_graph():
    graph, empty, stream = new_graph(), basic("empty"), new_stream()
    first = add_empty(graph)
    add_empty(graph)

    def begin(target, after):
        return cu.StreamBeginCaptureToGraph(target, graph, after, None, len(after), STREAM_CAPTURE_MODE_RELAXED)

    return [
        begin(stream, [add_empty(new_graph())]),
        begin(stream, [first]),
        launch(empty, stream=stream),
        begin(new_stream(), []),
        cu.GraphInstantiateWithFlags(OUT, graph, 0),
        cu.GraphClone(OUT, graph),
        cu.StreamEndCapture(stream, None),
        shape(graph),
    ]


@case
def destroying_the_graph_under_capture():
    return during_capture(
        lambda stream: cu.GraphDestroy(ok.StreamGetCaptureInfo(stream, OUT, OUT, OUT, None, None, None)[2])
    )


@case
def destroying_the_stream():
    stream = capturing()
    return [cu.StreamDestroy(stream), cu.MemAlloc(OUT, 16), cu.CtxSynchronize()]


@case
def updating_dependencies():
    empty, idle, stream = basic("empty"), new_stream(), capturing("RELAXED")
    graph = ok.StreamGetCaptureInfo(stream, OUT, OUT, OUT, None, None, None)[2]

    def change(nodes, flags, target=stream):
        return cu.StreamUpdateCaptureDependencies(target, nodes, None, len(nodes), flags)

    launch(empty, stream=stream).check()
    node = add_empty(graph)
    answers = [change([], 0, idle), change([node], STREAM_SET_CAPTURE_DEPENDENCIES), change([node], 0)]
    launch(empty, stream=stream).check()
    return [answers, cu.StreamEndCapture(stream, OUT), shape(graph)]


@case
def unconnected_node():
    return during_capture(
        lambda stream: bool(add_empty(ok.StreamGetCaptureInfo(stream, OUT, OUT, OUT, None, None, None)[2]))
    )


@case
def info_outside_and_argument_errors():
    stream = new_stream()
    return [
        cu.StreamGetCaptureInfo(stream, OUT, None, None, None, None, None),
        cu.StreamEndCapture(None, OUT),
        cu.ThreadExchangeStreamCaptureMode(ctypes.c_int(7)),
    ]


@case
def after_ending_on_the_wrong_thread():
    context, stream = current(), capturing()
    in_thread(lambda: [cu.CtxSetCurrent(context), cu.StreamEndCapture(stream, OUT)])
    return [cu.StreamIsCapturing(stream, OUT), cu.StreamEndCapture(stream, OUT)]


@case
def calls_after_invalidation():
    event, stream = new_event(), capturing()
    early = recorded(stream)
    cu.StreamQuery(stream)
    return [
        cu.EventRecord(event, stream),
        cu.StreamSynchronize(stream),
        cu.StreamBeginCapture(stream, 0),
        cu.StreamGetFlags(stream, OUT),
        cu.StreamWaitEvent(new_stream(), early, 0),
        cu.MemAlloc(OUT, 16),
        cu.StreamGetCaptureInfo(stream, OUT, None, None, None, None, None),
        cu.StreamEndCapture(stream, OUT),
    ]


@case
def null_status():
    return cu.StreamIsCapturing(new_stream(), None)


@case
def null_status_in_info():
    return cu.StreamGetCaptureInfo(new_stream(), None, None, None, None, None, None)

"""The edges of devices, contexts, streams, modules and launches."""

from harness import *


def limit(name, value=None):
    which = C["LIMIT_" + name]
    return cu.CtxGetLimit(OUT, which) if value is None else [cu.CtxSetLimit(which, value), cu.CtxGetLimit(OUT, which)]


@case
def limits():
    return [
        {
            name: limit(name)
            for name in (
                "DEV_RUNTIME_SYNC_DEPTH",
                "MAX_L2_FETCH_GRANULARITY",
                "CIG_ENABLED",
                "CIG_SHMEM_FALLBACK_ENABLED",
            )
        },
        limit("SHMEM_SIZE").status,
        limit("STACK_SIZE", 0),
        limit("MALLOC_HEAP_SIZE", 1000),
        limit("MALLOC_HEAP_SIZE", 16 * MIB + 1),
        limit("PRINTF_FIFO_SIZE", 16 * MIB + 1),
        limit("MAX_L2_FETCH_GRANULARITY", 32),
        limit("MAX_L2_FETCH_GRANULARITY", 200),
        limit("DEV_RUNTIME_PENDING_LAUNCH_COUNT", 4096),
        limit("DEV_RUNTIME_SYNC_DEPTH", 4),
        limit("CIG_ENABLED", 1),
        cu.CtxSetLimit(LIMIT_SHMEM_SIZE, 1024),
    ]


@case
def printf_buffer_after_use():
    with captured_output(1):
        launch(function_of(kernels.PRINTF), 0, 5).check()
        sync()
    return [cu.CtxSetLimit(LIMIT_PRINTF_FIFO_SIZE, 16 * MIB), cu.CtxSetLimit(LIMIT_MALLOC_HEAP_SIZE, 16 * MIB)]


@case
def context_settings():
    affinity = Affinity(0, 8)
    answers = [
        cu.CtxGetSharedMemConfig(OUT),
        cu.CtxSetSharedMemConfig(2),
        cu.CtxGetSharedMemConfig(OUT),
        cu.CtxSetSharedMemConfig(9),
        cu.CtxGetStreamPriorityRange(None, None),
        cu.CtxGetFlags(None),
        cu.CtxGetDevice(None),
        cu.CtxGetId(None, None),
        cu.CtxSetFlags(CTX_MAP_HOST),
        cu.CtxSetFlags(CTX_SCHED_YIELD),
        cu.DevicePrimaryCtxGetState(0, OUT, OUT),
        cu.CtxEnablePeerAccess(None, 0),
        cu.CtxEnablePeerAccess(current(), 1),
        cu.CtxDisablePeerAccess(None),
        cu.CtxCreate(OUT, ContextParams(address(affinity), 1), 0, 0),
        cu.CtxCreate(OUT, ContextParams(0, 1), 0, 0),
    ]
    return [
        answers,
        cu.DevicePrimaryCtxReset(0),
        cu.DevicePrimaryCtxGetState(0, OUT, OUT),
        cu.CtxGetDevice(OUT),
        cu.CtxGetApiVersion(None, OUT),
        cu.CtxGetFlags(OUT),
        cu.CtxGetId(None, OUT).status,
    ]


@no_context
def primary_flags_after_release():
    ok.DevicePrimaryCtxSetFlags(0, CTX_SCHED_YIELD)
    context = ok.DevicePrimaryCtxRetain(OUT, 0)
    return [
        cu.DevicePrimaryCtxRelease(0),
        cu.DevicePrimaryCtxGetState(0, OUT, OUT),
        cu.CtxPushCurrent(context),
        cu.CtxSetCurrent(context),
    ]


@no_context
def attach_and_detach():
    before, context = cu.CtxAttach(OUT, 0), new_context()
    return [
        before,
        cu.CtxAttach(OUT, 1),
        ok.CtxAttach(OUT, 0) == context,
        cu.CtxDetach(None),
        cu.CtxDetach(context),
        cu.MemAlloc(OUT, 16),
        cu.CtxDetach(context),
        cu.CtxGetCurrent(OUT),
    ]


@no_context
def destroying_below_the_top():
    first, second = new_context(), new_context()
    return [cu.CtxDestroy(first), ok.CtxPopCurrent(OUT) == second, current() == first, cu.MemAlloc(OUT, 16)]


@case
def context_events():
    context, event, stream, other = current(), new_event(), non_blocking(), non_blocking()
    with stalled(stream):
        seen = [
            cu.CtxRecordEvent(context, event),
            cu.EventQuery(event),
            cu.CtxWaitEvent(context, event),
            cu.EventQuery(recorded(other)),
        ]
    return [
        seen,
        cu.CtxRecordEvent(None, event),
        cu.CtxRecordEvent(context, None),
        cu.CtxWaitEvent(None, event),
        cu.CtxWaitEvent(context, None),
        cu.CtxRecordEvent(new_context(), event),
    ]


@case
def fault_and_other_contexts():
    primary = current()
    new_context()
    launch(function_of(kernels.TRAP), 0, 0).check()
    seen = [
        cu.CtxSynchronize(),
        cu.CtxGetFlags(OUT),
        cu.CtxGetLimit(OUT, 0),
        cu.CtxGetApiVersion(None, OUT),
        cu.MemFree(0),
        cu.GraphCreate(OUT, 0),
        cu.StreamGetFlags(None, OUT),
        cu.CtxGetCacheConfig(OUT),
    ]
    ok.CtxSetCurrent(primary)
    return [
        seen,
        cu.MemAlloc(OUT, 16),
        cu.CtxSynchronize(),
        cu.DevicePrimaryCtxRetain(OUT, 0),
        cu.DevicePrimaryCtxRelease(0),
    ]


@case
def host_function_after_a_fault():
    stream, trap, log = new_stream(), function_of(kernels.TRAP), []
    with stalled(stream):
        launch(trap, 0, 0, stream=stream).check()
        ok.LaunchHostFunc(stream, logger(log), 1)
    return [cu.StreamSynchronize(stream), log]


@case
def calls_from_a_host_function():
    stream, event, log = new_stream(), new_event(), []
    ok.LaunchHostFunc(
        None,
        HostFunction(
            lambda _: log.extend(
                [
                    cu.MemAlloc(OUT, 16),
                    cu.StreamQuery(stream),
                    cu.EventQuery(event),
                    cu.DeviceGet(OUT, 0),
                    cu.CtxGetCurrent(OUT).status,
                    cu.DriverGetVersion(OUT),
                ]
            )
        ),
        None,
    )
    sync()
    return log


@case
def stream_attributes():
    stream, other = new_stream(), new_stream()

    def read_back(target, which):
        value = ints(*[0] * 16)
        return [cu.StreamGetAttribute(target, which, value), value[0]]

    def write(which, value, target=stream):
        return cu.StreamSetAttribute(target, which, ints(value, *[0] * 15))

    return [
        {which: read_back(stream, which) for which in (0, 1, 2, 3, 4, 6, 8, 10, 14)},
        write(3, 2),
        write(3, 9),
        write(3, 0),
        write(8, -1),
        write(10, 1),
        write(10, 5),
        write(2, 1),
        cu.StreamGetPriority(stream, OUT),
        cu.StreamCopyAttributes(other, stream),
        read_back(other, 3),
        cu.StreamGetPriority(other, OUT),
        write(8, 5),
        cu.StreamGetPriority(stream, OUT),
        write(8, -1, None),
    ]


@case
def stream_null_arguments():
    stream = new_stream()
    return [
        cu.StreamGetFlags(stream, None),
        cu.StreamGetPriority(stream, None),
        cu.StreamGetId(stream, None),
        cu.StreamGetCtx(stream, None),
        cu.StreamGetDevice(stream, None),
        cu["cuStreamGetCtx_v2"](stream, None, None),
        cu["cuStreamGetCtx_v2"](stream, OUT, None),
        cu.StreamAddCallback(stream, None, None, 0),
        cu.EventCreate(OUT, EVENT_INTERPROCESS | EVENT_DISABLE_TIMING),
    ]


@case
def blocking_stream_beside_a_busy_legacy_one():
    stream = new_stream()
    with stalled(None):
        return [
            cu.StreamQuery(stream),
            cu.StreamQuery(STREAM_PER_THREAD),
            cu.EventQuery(recorded(stream, EVENT_DISABLE_TIMING)),
            cu.StreamQuery(stream),
        ]


@case
def events_of_other_contexts():
    event, stream = recorded(), new_stream()
    sync()
    free = in_thread(
        lambda: [
            cu.EventQuery(event),
            cu.EventRecord(event, stream),
            cu.EventRecord(event, None),
            cu.EventSynchronize(event),
            cu.StreamDestroy(stream),
        ]
    )
    new_context()
    other = recorded()
    sync()
    return [free, cu.EventElapsedTime(OUT, event, other).status]


@case
def value_operations():
    pointer = alloc()

    def batch(*operations):
        return cu.StreamBatchMemOp(None, len(operations), (MemOp * max(len(operations), 1))(*operations), 0)

    write = (STREAM_MEM_OP_WRITE_VALUE_32, pointer, 3)
    return [
        batch(),
        batch(*[write] * 255),
        batch(*[write] * 256),
        batch(*[write] * 257),
        batch((99,)),
        batch((STREAM_MEM_OP_BARRIER,)),
        cu.StreamWaitValue32(None, pointer, 0, 4),
        cu.StreamWaitValue32(None, pointer, 0, STREAM_WAIT_VALUE_NOR),
        cu.StreamWriteValue32(None, pageable(), 1, 0),
        cu.StreamWriteValue32(None, managed(), 1, 0),
        cu.StreamWriteValue32(None, pointer, 1, 1),
        cu.CtxSynchronize(),
    ]


@case
def modules_of_other_contexts():
    module, function = load(kernels.GLOBALS), basic("store")

    def calls():
        return [
            cu.ModuleGetFunction(OUT, module, "bump"),
            cu.ModuleGetGlobal(OUT, OUT, module, "counter"),
            cu.ModuleGetFunctionCount(OUT, module),
            cu.FuncGetAttribute(OUT, 0, function),
            cu.FuncSetAttribute(function, 8, 0),
            cu.FuncGetName(OUT, function),
            cu.OccupancyMaxActiveBlocksPerMultiprocessor(OUT, function, 32, 0).status,
        ]

    free = in_thread(lambda: calls() + [cu.ModuleUnload(module)])
    module = load(kernels.GLOBALS)
    new_context()
    return [free, calls(), cu.ModuleUnload(module)]


@case
def module_argument_errors():
    module, array = load(kernels.BASIC), (u64 * 9)()

    return [
        cu.ModuleGetFunction(None, module, "store"),
        cu.ModuleGetGlobal(OUT, OUT, module, None),
        cu.ModuleGetGlobal(OUT, OUT, module, ""),
        cu.ModuleGetGlobal(OUT, OUT, None, "x"),
        cu.ModuleEnumerateFunctions(array, 2, module),
        sum(map(bool, array)),
        cu.ModuleEnumerateFunctions(array, 9, module),
        cu.ModuleEnumerateFunctions(array, 0, module),
    ]


@case
def jit_option_values():
    def loading(**options):
        return cu.ModuleLoadDataEx(OUT, kernels.BASIC, *jit_options(**options))

    log = text_buffer(64)
    count, keys, values = jit_options(
        INFO_LOG_BUFFER=log, INFO_LOG_BUFFER_SIZE_BYTES=64, WALL_TIME=0, THREADS_PER_BLOCK=64
    )
    return [
        loading(OPTIMIZATION_LEVEL=5),
        loading(OPTIMIZATION_LEVEL=9),
        loading(FALLBACK_STRATEGY=7),
        loading(CACHE_MODE=7),
        loading(TARGET=1),
        loading(TARGET=75),
        loading(TARGET=120),
        loading(MAX_REGISTERS=1000),
        loading(ERROR_LOG_BUFFER_SIZE_BYTES=64),
        loading(ERROR_LOG_BUFFER=log),
        cu.ModuleLoadDataEx(OUT, kernels.BASIC, 1, None, None),
        cu.ModuleLoadDataEx(OUT, kernels.BASIC, count, keys, values),
        values[1],
        values[3] >= 64,
    ]


@case
def library_errors():
    library, array = load_library(kernels.GLOBALS), (u64 * 2)()
    kernel, broken = ok.LibraryGetKernel(OUT, library, "bump"), load_library(kernels.BAD_SYNTAX)
    return [
        cu.LibraryLoadData(OUT, b"hello".ljust(64, b"\0"), None, None, 0, None, None, 0),
        cu.LibraryLoadData(OUT, kernels.BASIC, None, None, 0, ints(9), [0], 1),
        cu.LibraryLoadData(OUT, kernels.BASIC, ints(999), [0], 1, None, None, 0),
        cu.LibraryGetKernel(OUT, library, None),
        cu.LibraryGetKernel(OUT, library, ""),
        cu.LibraryGetKernel(OUT, library, "counter"),
        cu.LibraryGetGlobal(None, None, library, "counter"),
        cu.LibraryGetGlobal(OUT, OUT, library, "bump"),
        cu.LibraryGetKernelCount(OUT, None),
        cu.LibraryGetKernelCount(OUT, broken),
        cu.LibraryGetGlobal(OUT, OUT, broken, "x"),
        cu.LibraryUnload(broken),
        cu.LibraryGetModule(OUT, None),
        cu.LibraryEnumerateKernels(array, 2, library),
        cu.LibraryGetUnifiedFunction(OUT, library, "bump"),
        cu.KernelGetName(OUT, None),
        cu.KernelGetLibrary(OUT, None),
        cu.KernelGetAttribute(OUT, 0, None, 0),
        cu.KernelGetAttribute(OUT, 99, kernel, 0),
        cu.KernelSetAttribute(0, 32, kernel, 0),
        cu.KernelSetCacheConfig(kernel, 9, 0),
        cu.KernelSetCacheConfig(kernel, 1, NO_SUCH_DEVICE),
        cu.KernelGetParamInfo(kernel, 1, OUT, OUT),
        cu.KernelGetParamInfo(None, 0, OUT, OUT),
        cu.FuncGetParamInfo(None, 0, OUT, OUT),
        cu.FuncIsLoaded(OUT, None),
        cu.FuncLoad(None),
    ]


@case
def kernel_handles_as_functions():
    kernel = ok.LibraryGetKernel(OUT, load_library(kernels.BASIC), "store")
    return [
        cu.FuncGetAttribute(OUT, 0, kernel),
        cu.FuncSetAttribute(kernel, 8, 100),
        cu.KernelGetAttribute(OUT, 8, kernel, 0),
        cu.FuncGetName(OUT, kernel),
        cu.FuncGetModule(OUT, kernel),
        cu.FuncGetParamInfo(kernel, 0, OUT, OUT),
        cu.FuncSetCacheConfig(kernel, 1),
        cu.OccupancyMaxActiveBlocksPerMultiprocessor(OUT, kernel, 32, 0).status,
    ]


@no_context
def library_without_context():
    library = load_library(
        ptx(".visible .global .attribute(.managed) .u32 both = 11; .visible .global .u32 one;", kernels.EMPTY)
    )
    kernel = ok.LibraryGetKernel(OUT, library, "empty")
    answers = [
        cu.LibraryGetGlobal(OUT, OUT, library, "one"),
        cu.LibraryGetManaged(OUT, OUT, library, "both"),
        cu.KernelGetAttribute(OUT, 0, kernel, 0),
        cu.KernelSetAttribute(8, 100, kernel, 0),
    ]
    places = [new_context() and ok.LibraryGetManaged(OUT, None, library, "both") for _ in range(2)]
    return [answers, places[0] == places[1], cu.LibraryGetGlobal(OUT, OUT, library, "both")]


@case
def linker():
    done = new_link(kernels.BASIC)
    ok.LinkComplete(done, OUT, OUT)

    def add(kind, data, size):
        return cu.LinkAddData(new_link(), kind, data, size, None, 0, None, None)

    return [
        cu.LinkComplete(done, OUT, OUT).status,
        link_add(done, kernels.CALLEE),
        cu.LinkComplete(new_link(kernels.BASIC), None, None),
        cu.LinkComplete(None, OUT, OUT),
        cu.LinkCreate(0, None, None, None),
        cu.LinkCreate(1, ints(999), [0], OUT),
        add(JIT_INPUT_PTX, kernels.CALLEE, 0),
        add(JIT_INPUT_PTX, kernels.CALLEE, len(kernels.CALLEE)),
        add(JIT_INPUT_PTX, bytes(64).replace(b"\0", b"x"), 64),
        add(JIT_INPUT_CUBIN, kernels.CALLEE, len(kernels.CALLEE) + 1),
        add(JIT_INPUT_FATBINARY, kernels.CALLEE, len(kernels.CALLEE) + 1),
        link_add(None, kernels.CALLEE),
        cu.LinkAddFile(new_link(), JIT_INPUT_PTX, None, 0, None, None),
    ]


@case
def extra_arguments():
    store, empty, data = basic("store"), basic("empty"), struct.pack("QI", alloc(), 1)
    pointer, size, end = LAUNCH_PARAM_BUFFER_POINTER, LAUNCH_PARAM_BUFFER_SIZE, LAUNCH_PARAM_END
    return [
        launch(store, extra=packed(data[:8])),
        launch(store, extra=[pointer, data, size, u64(0), end]),
        launch(store, extra=[end]),
        launch(store, extra=[pointer, data, end]),
        launch(store, extra=[size, u64(12), end]),
        launch(empty, extra=[end]),
        launch(empty, extra=packed(data)),
        launch(empty, 1, extra=[end]),
        launch(store, extra=[pointer, data, pointer, data, size, u64(12), end]),
        cu.CtxSynchronize(),
    ]


@case
def launch_attributes():
    empty = basic("empty")
    return [
        launch_ex(empty, SYNCHRONIZATION_POLICY=1),
        launch_ex(empty, PRIORITY=100),
        launch_ex(empty, MEM_SYNC_DOMAIN=5),
        launch_ex(empty, PROGRAMMATIC_STREAM_SERIALIZATION=1),
        launch_ex(empty, PREFERRED_SHARED_MEMORY_CARVEOUT=200),
        launch_ex(empty, ACCESS_POLICY_WINDOW=0),
        launch_ex(empty, LAUNCH_COMPLETION_EVENT=0),
        launch_ex(empty, CLUSTER_DIMENSION=0),
        launch_ex(empty, COOPERATIVE=1, grid=100000),
        launch_ex(empty, DEVICE_UPDATABLE_KERNEL_NODE=1),
        launch_ex(None),
        cu.LaunchKernelEx(LaunchConfig(xyz(1), xyz(1), 0, 0, 0, 1), empty, None, None),
        launch_cooperative(empty, block=2000),
        launch_cooperative(None),
    ]


@case
def superseded_launches():
    empty = basic("empty")
    return [
        cu.Launch(empty),
        cu.FuncSetBlockShape(empty, 0, 1, 1),
        cu.FuncSetBlockShape(empty, 2000, 1, 1),
        cu.FuncSetBlockShape(empty, 32, 1, 1),
        cu.Launch(empty),
        cu.LaunchGrid(empty, 0, 1),
        cu.LaunchGridAsync(empty, 2, 2, new_stream()),
        cu.FuncSetSharedSize(empty, MIB),
        cu.Launch(empty),
        cu.Launch(None),
        cu.FuncSetSharedMemConfig(empty, 9),
        cu.CtxSynchronize(),
    ]


@case
def occupancy_edges():
    function = basic("store")

    def suggest(shared, most):
        return ok.OccupancyMaxPotentialBlockSize(OUT, OUT, function, None, shared, most)[1]

    return [
        suggest(0, 1),
        cu.OccupancyMaxPotentialBlockSize(OUT, OUT, function, None, MIB, 0),
        cu.OccupancyAvailableDynamicSMemPerBlock(OUT, function, 1, 32),
        cu.OccupancyAvailableDynamicSMemPerBlock(OUT, function, 1, 2000),
        cu.OccupancyMaxPotentialBlockSizeWithFlags(OUT, OUT, function, None, 0, 0, 2),
        [
            function_attribute(function, name)
            for name in (
                "CLUSTER_SIZE_MUST_BE_SET",
                "REQUIRED_CLUSTER_WIDTH",
                "NON_PORTABLE_CLUSTER_SIZE_ALLOWED",
                "CLUSTER_SCHEDULING_POLICY_PREFERENCE",
            )
        ],
    ]


@case
def null_uuid():
    return cu.DeviceGetUuid(None, 0)


@case
def null_properties():
    return [cu.DeviceGetProperties(None, 0), cu.DeviceComputeCapability(None, OUT, 0).status]


@case
def null_primary_outputs():
    return [cu.DevicePrimaryCtxGetState(0, None, OUT), cu.DevicePrimaryCtxRetain(None, 0)]


@case
def function_count_of_nothing():
    return cu.ModuleGetFunctionCount(OUT, None)


@case
def ptx_as_a_fatbin():
    return cu.ModuleLoadFatBinary(OUT, kernels.BASIC)


@case
def null_fatbin():
    return cu.ModuleLoadFatBinary(OUT, None)


@case
def empty_file():
    Path("empty.ptx").write_text("")
    return [cu.ModuleLoad(OUT, "empty.ptx"), cu.ModuleLoad(OUT, "")]


@case
def older_revisions():
    pointer, shared, graph = alloc(), managed(), new_graph()
    first, second = add_empty(graph), add_empty(graph)
    return [
        cu["cuMemPrefetchAsync"](shared, 4096, -1, None),
        cu["cuMemPrefetchAsync"](shared, 4096, NO_SUCH_DEVICE, None),
        cu["cuMemAdvise"](shared, 4096, MEM_ADVISE_SET_PREFERRED_LOCATION, -1),
        cu["cuMemAdvise"](pointer, 4, 1, 0),
        cu["cuGraphAddDependencies"](graph, [first], [second], 1),
        cu["cuGraphGetEdges"](graph, None, None, OUT),
        cu["cuCtxCreate_v3"](OUT, Affinity(0, 8), 0, 0, 0),
        cu["cuCtxCreate_v3"](OUT, Affinity(9, 8), 1, 0, 0),
    ]


@case
def freeing_beside_a_stalled_stream():
    module, library, pooled, executable = (
        load(kernels.BASIC),
        load_library(kernels.BASIC),
        ok.MemAllocAsync(OUT, 16, None),
        instantiate(new_graph()),
    )
    sync()
    with stalled(non_blocking()):
        return [
            cu.GraphExecDestroy(executable),
            cu.MemFree(0),
            cu.LibraryUnload(library),
            cu.MemFree(pooled),
            cu.ModuleGetFunction(OUT, module, "store"),
        ]


@case
def unloading_waits_for_its_kernels():
    module, flag, stream = load(kernels.BASIC), pinned(), new_stream()
    store = ok.ModuleGetFunction(OUT, module, "store")
    ok.LaunchHostFunc(stream, HostFunction(lambda _: threading.Event().wait(0.1)), None)
    launch(store, flag, 5, stream=stream).check()
    return [cu.ModuleUnload(module), peek_word(flag)]


@case
def destroying_a_context_with_pending_work():
    flag, context = pinned(), new_context()
    store, stream = basic("store"), new_stream()
    ok.LaunchHostFunc(stream, HostFunction(lambda _: threading.Event().wait(0.1)), None)
    launch(store, flag, 5, stream=stream).check()
    return [cu.CtxDestroy(context), peek_word(flag)]


@case
def cooperative_launch_on_a_list_of_devices():
    empty = basic("empty")

    def on(stream):
        return struct.pack("Q7I4xQQ", empty, 1, 1, 1, 1, 1, 1, 0, stream, 0)

    return [
        cu.LaunchCooperativeKernelMultiDevice(on(stream), count, flags)
        for stream, count, flags in ((new_stream(), 1, 0), (0, 1, 0), (new_stream(), 0, 0), (new_stream(), 1, 8))
    ]


@case
def store_beyond_shared_memory():
    return [
        launch(
            function_of(kernels.static_shared(16).replace("[tile+12], %value", "[tile+1048576], %value")), alloc(), 1
        ),
        cu.CtxSynchronize(),
    ]


@case
def store_to_read_only_memory():
    pointer = mapped()
    set_access(pointer, granule(), "READ").check()
    return [launch(basic("store"), pointer, 1), cu.CtxSynchronize()]


@case
def rarely_set_attributes():
    empty = basic("empty")
    return [
        set_function_attribute(empty, name, value)
        for name, value in (
            ("CLUSTER_SIZE_MUST_BE_SET", 1),
            ("NON_PORTABLE_CLUSTER_SIZE_ALLOWED", 1),
            ("CLUSTER_SCHEDULING_POLICY_PREFERENCE", 9),
            ("CACHE_MODE_CA", 1),
        )
    ]

"""The parameters of each kind of node, in graphs and in executable graphs."""

from harness import *

PINNED_ON_DEVICE = PoolProps(MEM_ALLOCATION_TYPE_PINNED, 0, DEVICE_0)


def add_allocation(graph, after=(), size=64):
    request = AllocNode(PINNED_ON_DEVICE, size=size)
    return ok.GraphAddMemAllocNode(OUT, graph, after, len(after), request), request.pointer


def add_copy(graph, copy):
    return cu.GraphAddMemcpyNode(OUT, graph, None, 0, copy, current())


def graph_of(add):
    graph = new_graph()
    add(graph)
    return graph


def generic(kind, payload=b"", reserved=0):
    return struct.pack("i3i232sq", kind, reserved, 0, 0, bytes(payload), 0)


@case
def null_handles():
    graph = new_graph()
    return [
        cu.GraphClone(OUT, None),
        cu.GraphGetNodes(None, None, OUT),
        cu.GraphGetNodes(graph, None, None),
        cu.GraphNodeGetType(None, OUT),
        cu.GraphDestroyNode(None),
        cu.GraphAddEmptyNode(None, graph, None, 0),
        cu.GraphAddEmptyNode(OUT, None, None, 0),
        cu.GraphAddHostNode(OUT, graph, None, 0, HostNode()),
        cu.GraphInstantiateWithFlags(OUT, None, 0),
        cu.GraphInstantiateWithFlags(None, graph, 0),
        cu.GraphUpload(None, None),
    ]


@case
def null_context():
    graph, pointer = new_graph(), alloc()
    return [
        cu.GraphAddMemsetNode(OUT, graph, None, 0, MemsetNode(pointer, 0, 1, 4, 1, 1), None),
        cu.GraphAddMemcpyNode(OUT, graph, None, 0, copy3d(("device", pointer), ("device", pointer + 8), 4), None),
    ]


@no_context
def without_context():
    graph = new_graph()
    add_empty(graph)
    return [
        cu.GraphAddHostNode(OUT, graph, None, 0, HostNode(address(logger([])))),
        cu.GraphClone(OUT, graph),
        cu.GraphInstantiateWithFlags(OUT, graph, 0),
    ]


@case
def lists():
    graph, array, other = new_graph(), (u64 * 4)(), (u64 * 4)()
    last = add_empty(graph, [add_empty(graph), add_empty(graph)])

    def asked(size, ask):
        return (lambda count: [ask(count), count.value])(u64(size))

    return [
        asked(size, ask)
        for size in (0, 1)
        for ask in (
            lambda count: cu.GraphGetNodes(graph, array, count),
            lambda count: cu.GraphGetRootNodes(graph, array, count),
            lambda count: cu.GraphGetEdges(graph, array, other, None, count),
            lambda count: cu.GraphGetEdges(graph, array, None, None, count),
            lambda count: cu.GraphNodeGetDependencies(last, array, None, count),
        )
    ] + [cu.GraphAddDependencies(graph, None, None, None, 0), cu.GraphRemoveDependencies(graph, None, None, None, 0)]


@case
def edge_data():
    graph, empty, array, other = new_graph(), basic("empty"), (u64 * 4)(), (u64 * 4)()
    first, second, plain_node = add_kernel(graph, [], empty), add_kernel(graph, [], empty), add_empty(graph)

    def connect(tail, head, *data):
        return cu.GraphAddDependencies(graph, [tail], [head], bytes(data).ljust(8, b"\0"), 1)

    return [
        connect(first, plain_node, 1, 0, 1),
        connect(first, second, 0, 1),
        connect(first, second, 9),
        connect(first, second, 0, 0, 0, 1),
        connect(first, second, 2),
        cu.GraphGetEdges(graph, None, None, None, OUT),
        cu.GraphGetEdges(graph, array, other, None, u64(4)),
        cu.GraphRemoveDependencies(graph, [first], [second], None, 1),
    ]


@case
def copy_and_memset_nodes():
    graph, pointer = new_graph(), alloc(64)

    def memset(*fields):
        return cu.GraphAddMemsetNode(OUT, graph, None, 0, MemsetNode(*fields), current())

    return [
        add_copy(graph, copy3d(("device", pointer), ("host", pageable()), 0)),
        add_copy(graph, copy3d(("device", pointer), ("host", pageable()), 4, 0, 0)),
        add_copy(graph, copy3d(("device", pointer), ("host", pageable()), 65)),
        add_copy(graph, copy3d(("host", pageable()), ("host", pageable()), 4)),
        memset(pointer, 0, 256, 1, 4, 1),
        memset(pointer, 0, 1, 4, 4, 0),
        memset(pointer + 1, 0, 1, 4, 4, 1),
        memset(pointer, 8, 1, 4, 4, 2),
        memset(pinned(), 0, 1, 4, 4, 1),
    ]


@case
def parameters_read_back():
    pointer, stream = alloc(64), capturing()
    ok.MemcpyHtoDAsync(pointer + 4, pageable(), 8, stream)
    ok.MemsetD16Async(pointer, 7, 3, stream)
    ok.MemcpyAsync(pointer, pointer + 32, 8, stream)
    answer = []
    for node in nodes_of(end_capture(stream)):
        if node_type(node) == "MEMSET":
            got = filled(ok.GraphMemsetNodeGetParams, MemsetNode, node, first=False)
            answer.append([got.dst - pointer, got.pitch, got.value, got.elementSize, got.width, got.height])
        else:
            got = filled(ok.GraphMemcpyNodeGetParams, Copy3D, node, first=False)
            answer.append(
                [
                    got.srcType,
                    got.dstType,
                    got.dstDevice - pointer,
                    got.dstX,
                    got.dstPitch,
                    got.dstHeight,
                    got.width,
                    got.height,
                    got.depth,
                ]
            )
    return answer


@case
def kernel_node_forms():
    graph, pointer, store = new_graph(), alloc(), basic("store")
    kernel = ok.LibraryGetKernel(OUT, load_library(kernels.BASIC), "store")
    one, extra = xyz(1), address(packed(struct.pack("QI", pointer, 4)))
    answer = []
    for given in (
        KernelNode(0, one, one, 0, parameters(pointer, 3), 0, kernel),
        KernelNode(store, one, one, 0, 0, extra),
        KernelNode(kernel, one, one, 0, parameters(pointer, 3)),
        kernel_node(basic("empty")),
    ):
        added = cu.GraphAddKernelNode(OUT, graph, None, 0, given)
        if added.code:
            answer.append(added)
            continue
        got = filled(ok.GraphKernelNodeGetParams, KernelNode, added.out, first=False)
        answer.append(
            [
                bool(got.function),
                got.function == kernel,
                bool(got.kernel),
                bool(got.context),
                bool(got.parameters),
                bool(got.extra),
            ]
        )
    return answer


@case
def kernel_node_attributes():
    graph, empty = new_graph(), basic("empty")
    node, other = add_kernel(graph, [], empty), add_kernel(graph, [], empty, grid=100000)

    def read_back(target, which):
        value = ints(*[0] * 16)
        return [cu.GraphKernelNodeGetAttribute(target, which, value), value[0]]

    def write(target, which, value):
        return cu.GraphKernelNodeSetAttribute(target, which, ints(value, *[0] * 15))

    return [
        {which: read_back(node, which) for which in (0, 1, 2, 3, 6, 7, 8, 10, 12, 13, 14, 99)},
        write(node, LAUNCH_ATTRIBUTE_PRIORITY, -1),
        write(other, LAUNCH_ATTRIBUTE_COOPERATIVE, 1),
        cu.GraphKernelNodeCopyAttributes(other, node),
        read_back(other, LAUNCH_ATTRIBUTE_PRIORITY),
        cu.GraphKernelNodeSetParams(node, kernel_node(empty)),
        read_back(node, LAUNCH_ATTRIBUTE_PRIORITY),
        write(node, LAUNCH_ATTRIBUTE_PRIORITY, 7),
        read_back(node, LAUNCH_ATTRIBUTE_PRIORITY),
        read_back(add_empty(graph), LAUNCH_ATTRIBUTE_PRIORITY),
    ]


@case
def generic_nodes():
    graph, pointer = new_graph(), alloc()

    def add(given):
        return cu.GraphAddNode(OUT, graph, None, None, 0, given)

    def fill(value):
        return generic(GRAPH_NODE_TYPE_MEMSET, bytes(MemsetNode(pointer, 0, value, 4, 1, 1)) + bytes(u64(current())))

    node, nothing = add(fill(1)).check(), add(generic(GRAPH_NODE_TYPE_EMPTY)).check()
    answers = [
        add(generic(99)),
        add(generic(GRAPH_NODE_TYPE_EMPTY, reserved=1)),
        add(generic(GRAPH_NODE_TYPE_EMPTY, b"x")),
        cu.GraphNodeSetParams(node, fill(2)),
        cu.GraphNodeSetParams(nothing, fill(2)),
        cu.GraphNodeSetParams(nothing, generic(GRAPH_NODE_TYPE_EMPTY)),
    ]
    executable = instantiate(graph)
    answers.append(cu.GraphExecNodeSetParams(executable, node, fill(3)))
    replay(executable)
    return [answers, word(pointer)]


@case
def changing_copies_in_the_executable():
    graph, pointer, host = new_graph(), alloc(), pinned()
    node = add_copy(graph, copy3d(("device", pointer), ("host", host), 8)).check()
    executable = instantiate(graph)
    return [
        cu.GraphExecMemcpyNodeSetParams(executable, node, copy, current())
        for copy in (
            copy3d(("device", pointer), ("host", host), 16),
            copy3d(("device", pointer), ("host", host), 0),
            copy3d(("device", pointer), ("host", host), 4, 2, srcPitch=4, dstPitch=4),
            copy3d(("device", pointer), ("device", alloc()), 8),
            copy3d(("device", pointer), ("host", pageable()), 8),
            copy3d(("host", host), ("device", pointer), 8),
        )
    ]


@case
def changing_memsets_in_the_executable():
    graph, pointer = new_graph(), alloc()
    node, nothing = add_memset(graph, [], pointer, 1, 4), add_empty(graph)
    executable = instantiate(graph)

    def change(target, *fields):
        return cu.GraphExecMemsetNodeSetParams(executable, target, MemsetNode(*fields), current())

    return [
        change(node, pointer, 0, 1, 4, 8, 1),
        change(node, pointer, 0, 1, 1, 16, 1),
        change(node, pointer, 16, 1, 4, 4, 2),
        change(node, pinned(), 0, 1, 4, 4, 1),
        change(nothing, pointer, 0, 1, 4, 4, 1),
        cu.GraphNodeSetEnabled(executable, nothing, 0),
        cu.GraphNodeGetEnabled(executable, nothing, OUT),
    ]


@case
def update_reasons():
    pointer, host, store, add = alloc(), pinned(), basic("store"), basic("add")

    def memset(*fields):
        return lambda graph: ok.GraphAddMemsetNode(OUT, graph, None, 0, MemsetNode(*fields), current())

    def copy(*sides, **more):
        return lambda graph: add_copy(graph, copy3d(*sides, **more)).check()

    def kernel(function, **more):
        return lambda graph: add_kernel(graph, [], function, pointer, 1, **more)

    def cooperative(graph):
        return ok.GraphKernelNodeSetAttribute(kernel(store)(graph), LAUNCH_ATTRIBUTE_COOPERATIVE, ints(1, *[0] * 15))

    def child(inner):
        return lambda graph: ok.GraphAddChildGraphNode(OUT, graph, None, 0, graph_of(inner))

    here, there = ("device", pointer), ("host", host)
    pairs = {
        "function": (kernel(store), kernel(add, grid=2)),
        "cooperative": (kernel(store), cooperative),
        "memset height": (memset(pointer, 0, 1, 4, 2, 1), memset(pointer, 8, 1, 4, 2, 2)),
        "memset rectangle": (memset(pointer, 16, 1, 4, 2, 2), memset(pointer, 16, 1, 4, 3, 2)),
        "copy size": (copy(here, there, 4), copy(here, there, 8)),
        "copy direction": (copy(here, there, 4), copy(there, here, 4)),
        "copy rectangle": (
            copy(here, there, 4, 2, srcPitch=8, dstPitch=8),
            copy(here, there, 4, 3, srcPitch=8, dstPitch=8),
        ),
        "edge": (
            lambda graph: [add_empty(graph), add_empty(graph)],
            lambda graph: add_empty(graph, [add_empty(graph)]),
        ),
        "child": (child(kernel(store)), child(memset(pointer, 0, 1, 4, 1, 1))),
        "allocation": (add_allocation, add_allocation),
    }
    answer = {}
    for name, (before, after) in pairs.items():
        info = UpdateInfo()
        answer[name] = [
            cu.GraphExecUpdate(instantiate(graph_of(before)), graph_of(after), info),
            info.result,
            bool(info.node),
            bool(info.fromNode),
        ]
    return answer


@case
def update_pairs_nodes_by_topology():
    pointer, append, first, second = alloc(), basic("append"), new_graph(), new_graph()
    add_kernel(first, [add_kernel(first, [], append, pointer, 1)], append, pointer, 2)
    late, early = add_kernel(second, [], append, pointer, 4), add_kernel(second, [], append, pointer, 3)
    ok.GraphAddDependencies(second, [early], [late], None, 1)
    executable = instantiate(first)
    result = update(executable, second)
    replay(executable)
    return [result, word(pointer), cu.GraphExecKernelNodeSetParams(executable, late, kernel_node(append, pointer, 5))]


@case
def child_graphs():
    pointer, append, graph = alloc(), basic("append"), new_graph()

    def appending(digit):
        return graph_of(lambda inner: add_kernel(inner, [], append, pointer, digit))

    node = ok.GraphAddChildGraphNode(OUT, graph, None, 0, appending(1))
    embedded, executable = ok.GraphChildGraphNodeGetGraph(node, OUT), instantiate(graph)
    answers = [
        cu.GraphExecChildGraphNodeSetParams(executable, node, appending(2)),
        cu.GraphExecChildGraphNodeSetParams(executable, node, new_graph()),
        cu.GraphExecKernelNodeSetParams(executable, nodes_of(embedded)[0], kernel_node(append, pointer, 3)),
        cu.GraphInstantiateWithFlags(OUT, embedded, 0),
        cu.GraphClone(OUT, embedded),
        cu.GraphAddChildGraphNode(OUT, graph, None, 0, graph_of(add_allocation)),
    ]
    replay(executable)
    return [answers, word(pointer), cu.GraphDestroy(embedded)]


@case
def memory_node_rules():
    graph, other = new_graph(), new_graph()
    node, pointer = add_allocation(graph)

    def free(target, after, where):
        return cu.GraphAddMemFreeNode(OUT, target, after, len(after), where)

    last = add_empty(graph, [node])

    def request(*fields, **named):
        return cu.GraphAddMemAllocNode(OUT, new_graph(), None, 0, AllocNode(*fields, **named))

    return [
        request(PINNED_ON_DEVICE, size=0),
        request(PoolProps(), size=64),
        request(PINNED_ON_DEVICE, size=1 << 50),
        free(other, [], alloc()),
        free(other, [], 0),
        free(graph, [last], pointer + 8),
        free(graph, [], pointer),
        free(graph, [last], pointer),
        free(graph, [last], pointer),
        free(other, [], pointer),
        cu.GraphDestroyNode(last),
        cu.GraphRemoveDependencies(graph, [node], [last], None, 1),
        cu.MemFree(pointer),
    ]


@case
def memory_between_graphs():
    graph, freeing = new_graph(), new_graph()
    _, pointer = add_allocation(graph)
    ok.GraphAddMemFreeNode(OUT, freeing, None, 0, pointer)
    making, ending = instantiate(graph), instantiate(freeing)

    def kind():
        return pointer_attribute("MEMORY_TYPE", pointer)

    return [
        kind(),
        cu.MemFree(pointer),
        cu.GraphLaunch(ending, None),
        cu.GraphLaunch(making, None),
        kind(),
        cu.MemsetD8(pointer, 1, 64),
        cu.GraphLaunch(ending, None),
        cu.GraphLaunch(ending, None),
        cu.GraphLaunch(making, None),
        cu.MemFreeAsync(pointer, None),
        cu.MemFreeAsync(pointer, None),
        cu.GraphExecDestroy(making),
        cu.GraphInstantiateWithFlags(OUT, graph, 0),
    ]


@case
def graph_memory_counters():
    def counters():
        return [ok.DeviceGetGraphMemAttribute(0, which, OUT64) > 0 for which in range(4)]

    graph = new_graph()
    _, pointer = add_allocation(graph)
    seen = [counters()]
    executable = instantiate(graph, GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)
    replay(executable, 2)
    seen.append(counters())
    ok.MemFree(pointer)
    seen.append(counters())
    ok.DeviceGraphMemTrim(0)
    return [
        seen,
        counters(),
        [cu.DeviceSetGraphMemAttribute(0, which, u64(value)) for which, value in ((0, 0), (1, 1), (1, 0), (3, 0))],
        counters(),
        cu.DeviceGetGraphMemAttribute(0, 9, OUT64),
        cu.DeviceGraphMemTrim(NO_SUCH_DEVICE),
    ]


@case
def instantiation_flags():
    graph = graph_of(lambda graph: add_memset(graph, [], alloc(), 1))

    def with_parameters(target, flags):
        details = InstantiateParams(flags)
        result = cu.GraphInstantiateWithParams(OUT, target, details)
        return [result, details.result, bool(details.node), result.code or ok.GraphExecGetFlags(result.out, OUT)]

    return [
        {
            flags: [cu.GraphInstantiateWithFlags(OUT, graph, flags), with_parameters(graph, flags)]
            for flags in (2, 4, 5, 8, 16)
        },
        with_parameters(new_graph(), 4),
        with_parameters(graph_of(add_empty), 4),
    ]


@case
def user_object_rules():
    graph, destructor = new_graph(), logger([])

    def create(function, count, flags):
        return cu.UserObjectCreate(OUT, 1, function, count, flags)

    handle = create(destructor, 5, 1).check()
    return [
        create(destructor, 0, 1),
        create(destructor, 1, 0),
        create(None, 1, 1),
        create(destructor, 1 << 31, 1),
        cu.UserObjectRetain(handle, 0),
        cu.UserObjectRelease(handle, 0),
        cu.UserObjectRetain(None, 1),
        cu.GraphRetainUserObject(graph, handle, 0, 0),
        cu.GraphRetainUserObject(graph, handle, 1, 2),
        cu.GraphReleaseUserObject(graph, handle, 1),
        cu.GraphRetainUserObject(graph, handle, 1, 0),
        cu.GraphReleaseUserObject(graph, handle, 2),
    ]


@case
def dot_file():
    graph = graph_of(lambda graph: add_kernel(graph, [add_empty(graph)], basic("store"), alloc(), 1))
    result, text = cu.GraphDebugDotPrint(graph, "graph.dot", 0), Path("graph.dot").read_text()
    return [
        result,
        text.startswith("digraph"),
        text.count("->"),
        "store" in text,
        "EMPTY" in text,
        cu.GraphDebugDotPrint(graph, "absent/graph.dot", 0),
        cu.GraphDebugDotPrint(graph, None, 0),
    ]


@case
def launch_in_another_context():
    pointer = alloc()
    executable = instantiate(graph_of(lambda graph: add_kernel(graph, [], basic("store"), pointer, 6)))
    new_context()
    return [cu.GraphLaunch(executable, new_stream()), word(pointer)]


@case
def null_dependency():
    return cu.GraphAddEmptyNode(OUT, new_graph(), [0], 1)


@case
def null_kernel_parameters():
    return cu.GraphAddKernelNode(OUT, new_graph(), None, 0, None)


@case
def null_child():
    return cu.GraphAddChildGraphNode(OUT, new_graph(), None, 0, None)


@case
def null_events():
    return [add(OUT, new_graph(), None, 0, None) for add in (cu.GraphAddEventRecordNode, cu.GraphAddEventWaitNode)]

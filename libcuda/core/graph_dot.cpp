// Graphs in Graphviz's DOT language.
#include "libcuda/core/graph.h"
#include "libcuda/core/graph_memory.h"
#include "support/error.h"

#include <fstream>

namespace microcuda {
namespace {

constexpr unsigned flagFor(CUgraphNodeType type) {
    constexpr std::array<unsigned, CU_GRAPH_NODE_TYPE_CONDITIONAL + 1> flags = {
        CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_PARAMS,
        CU_GRAPH_DEBUG_DOT_FLAGS_MEMCPY_NODE_PARAMS,
        CU_GRAPH_DEBUG_DOT_FLAGS_MEMSET_NODE_PARAMS,
        CU_GRAPH_DEBUG_DOT_FLAGS_HOST_NODE_PARAMS,
        0,
        0,
        CU_GRAPH_DEBUG_DOT_FLAGS_EVENT_NODE_PARAMS,
        CU_GRAPH_DEBUG_DOT_FLAGS_EVENT_NODE_PARAMS,
        0,
        0,
        CU_GRAPH_DEBUG_DOT_FLAGS_MEM_ALLOC_NODE_PARAMS,
        CU_GRAPH_DEBUG_DOT_FLAGS_MEM_FREE_NODE_PARAMS,
        CU_GRAPH_DEBUG_DOT_FLAGS_BATCH_MEM_OP_NODE_PARAMS,
        CU_GRAPH_DEBUG_DOT_FLAGS_CONDITIONAL_NODE_PARAMS};
    return flags[type] | CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE;
}

struct Label {
    std::string title, details;
};

std::string text(Dim3 shape) { return fmt::format("({},{},{})", shape[0], shape[1], shape[2]); }
std::string text(const void *pointer) { return fmt::format("{}", pointer); }
std::string text(const GraphAllocation &memory) {
    return fmt::format("{} bytes at {:#x}", memory.description.bytesize, memory.description.dptr);
}

Label labelOf(const Empty & /*empty*/) { return {"EMPTY", ""}; }
Label labelOf(const KernelLaunch &launch) {
    return {launch.function->description.name, fmt::format("<<<{},{},{}>>>", text(launch.shape.grid),
                                                           text(launch.shape.block), launch.shape.dynamicSharedBytes)};
}
Label labelOf(const Copy &copy) {
    return {"MEMCPY", fmt::format("{} x {} x {} bytes from {} to {}", copy.extent.width, copy.extent.height,
                                  copy.extent.depth, text(copy.from.region.start), text(copy.to.region.start))};
}
Label labelOf(const Fill &fill) {
    const CUDA_MEMSET_NODE_PARAMS &given = fill.description;
    return {"MEMSET", fmt::format("{} x {} elements of {} bytes at {:#x} to {:#x}", given.width, given.height,
                                  given.elementSize, given.dst, given.value)};
}
Label labelOf(const HostCall &host) {
    return {"HOST", text(reinterpret_cast<void *>(host.call.fn)) + "(" + text(host.call.userData) + ")"};
}
Label labelOf(const ValueOperations &batch) {
    return {"BATCH_MEM_OP", fmt::format("{} operations", batch.operations.size())};
}
Label labelOf(const ChildGraph &child) { return {"graph_" + text(child.graph->handle()), ""}; }
Label labelOf(const Conditional &conditional) {
    return {"CONDITIONAL", std::array{"IF", "WHILE", "SWITCH"}[conditional.type]};
}
Label labelOf(const EventRecord &record) { return {"EVENT_RECORD", text(record.event->handle())}; }
Label labelOf(const EventWait &wait) { return {"EVENT_WAIT", text(wait.event->handle())}; }
Label labelOf(const MemoryAllocation &allocation) { return {"MEM_ALLOC", text(*allocation.memory)}; }
Label labelOf(const MemoryRelease &release) { return {"MEM_FREE", text(*release.memory)}; }

// PTX names hold no character that DOT would need escaped.
void writeCluster(std::ostream &file, const Graph &graph, unsigned flags) {
    file << fmt::format("subgraph cluster_{0} {{\nlabel=\"graph_{0}\";\n", text(graph.handle()));
    for (size_t index = 0; const std::shared_ptr<Node> &node : graph.nodes) {
        const auto [title, details] =
            std::visit([](const auto &operation) { return labelOf(operation); }, node->operation);
        std::string label = fmt::format("{}\\n{}", index++, title);
        if ((flags & flagFor(typeOf(node->operation))) != 0)
            label += "\\n" + details;
        if ((flags & (CU_GRAPH_DEBUG_DOT_FLAGS_HANDLES | CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE)) != 0)
            label += "\\nhandle " + text(node->handle());
        file << fmt::format("\"{}\" [shape=box label=\"{}\"];\n", text(node->handle()), label);
        for (const Link &dependency : node->dependencies)
            file << fmt::format("\"{}\" -> \"{}\";\n", text(dependency.node->handle()), text(node->handle()));
    }
    file << "}\n";
    for (const std::shared_ptr<Node> &node : graph.nodes)
        for (const std::shared_ptr<Graph> &inner : graphsIn(node->operation))
            writeCluster(file, *inner, flags);
}

} // namespace

void Graph::writeDot(const char *path, unsigned flags) const {
    std::ofstream file(path);
    file << "digraph dot {\n";
    writeCluster(file, *this, flags);
    file << "}\n";
    file.close();
    if (!file)
        fail(ErrorCode::OperatingSystem, "cannot write the graph to {:?}", path);
}

} // namespace microcuda

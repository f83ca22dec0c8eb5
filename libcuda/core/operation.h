// All that a stream or a graph node can be asked to do. An operation is a checked description; each time that it runs
// it makes a command.
#pragma once

#include "libcuda/core/launch.h"
#include "libcuda/core/stream.h"
#include "libcuda/core/transfer.h"

#include <span>
#include <variant>

namespace microcuda {

class Condition;
class Graph;
class GraphAllocation;

struct HostCall {
    explicit HostCall(CUDA_HOST_NODE_PARAMS call) : call(call) { require(call.fn); }

    cpu::CommandPtr command() const;

    CUDA_HOST_NODE_PARAMS call;
};

// Writes of values and waits for them, in order.
struct ValueOperations {
    ValueOperations(Context &context, std::span<const CUstreamBatchMemOpParams> operations);

    cpu::CommandPtr command() const;

    Context *context;
    std::vector<CUstreamBatchMemOpParams> operations;
    std::vector<AllocationPtr> targets;
};

// The rest exist only in graphs.
struct Empty {};

struct ChildGraph {
    std::shared_ptr<Graph> graph;
};

struct Conditional {
    std::shared_ptr<Condition> condition;
    CUgraphConditionalNodeType type;
    std::vector<std::shared_ptr<Graph>> bodies;
    std::shared_ptr<CUgraph[]> bodyHandles; // the program keeps a pointer to them
};
struct EventRecord {
    std::shared_ptr<Event> event;
};

struct EventWait {
    std::shared_ptr<Event> event;
};

struct MemoryAllocation {
    std::shared_ptr<GraphAllocation> memory;
};

struct MemoryRelease {
    std::shared_ptr<GraphAllocation> memory;
};

using Operation = std::variant<Empty, KernelLaunch, Copy, Fill, HostCall, ValueOperations, ChildGraph, EventRecord,
                               EventWait, MemoryAllocation, MemoryRelease, Conditional>;

// Whether work for `stream` goes into a graph. Rejects the call if the stream cannot take work because of a capture.
bool isCapturing(Stream &stream);
void addToCapture(Stream &stream, Operation operation);

template <class Work>
void enqueue(Stream &stream, Work &&work) {
    if (isCapturing(stream))
        addToCapture(stream, std::forward<Work>(work));
    else
        stream.run(work.command(), /*waits=*/false);
}

} // namespace microcuda

// Stream capture: while it is on, what is queued on a stream becomes nodes of a graph.
#pragma once

#include "libcuda/core/context.h"

#include <mutex>
#include <span>

namespace microcuda {

class Event;
class Graph;
class Stream;
struct Capture;
struct Link;

// A place in a capture: the nodes that whatever is captured next will depend on.
struct CapturePoint {
    std::shared_ptr<Capture> capture;
    std::vector<CUgraphNode> nodes;
    std::vector<CUgraphEdgeData> edgeData;
};

// Guards all graphs and captures. Nothing takes it to launch a kernel while no capture is under way.
std::recursive_mutex &graphMutex();

// These four need the mutex. The capture goes into a new graph if `graph` is null.
void beginCapture(Stream &stream, CUstreamCaptureMode mode, Graph *graph, std::span<const Link> dependencies);
CUgraph endCapture(Stream &stream);
void updateCaptureDependencies(Stream &stream, std::span<const CUgraphNode> nodes, const CUgraphEdgeData *data,
                               bool replaces);

struct CaptureInfo {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    uint64_t id = 0;
    CUgraph graph = nullptr;
};
CaptureInfo captureInfo(const Stream &stream);

// For a call that cannot be captured. These reject it, and invalidate the captures that it would have disturbed.
void rejectIfCapturing(Stream &stream);
void rejectIfCapturing(Context &context);
enum class Harm : uint8_t { Invalidates, None };
void rejectIfCaptured(Event &event, Harm harm = Harm::Invalidates);
// For what the manual calls potentially unsafe, such as allocation; see cuThreadExchangeStreamCaptureMode.
void rejectIfUnsafe();

// These do nothing to a stream that is not capturing.
void invalidateCapture(Stream &stream);
void abandonCapture(Stream &stream);

// Most calls that fail leave a capture as it was. A launch or a wait takes it along.
template <class Action>
void invalidatingOnFailure(Stream &stream, const Action &action) {
    try {
        action();
    } catch (...) {
        invalidateCapture(stream);
        throw;
    }
}

// `isExternal` asks for a node in the graph, and not for an edge.
void recordEvent(Event &event, Stream &stream, bool isExternal = false);
void waitForEvent(Stream &stream, Event &event, bool isExternal);

} // namespace microcuda

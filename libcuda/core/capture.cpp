#include "libcuda/core/capture.h"

#include "libcuda/core/graph.h"

#include <algorithm>
#include <thread>
#include <unordered_set>

namespace microcuda {

struct Capture {
    uint64_t id;
    CUstreamCaptureMode mode;
    std::thread::id thread;
    std::shared_ptr<Graph> graph; // null once the capture has ended
    bool ownsGraph;
    std::vector<std::shared_ptr<Stream>> streams; // the one that began it is first
    std::vector<CUgraphNode> disowned;            // taken out of a stream's dependencies, and so needing no join
    bool isInvalid = false;
};

namespace {

// Lets every call skip the mutex while nothing is being captured.
std::atomic<bool> isAnyCaptureActive = false;

std::vector<std::shared_ptr<Capture>> &activeCaptures() {
    static auto &captures = *new std::vector<std::shared_ptr<Capture>>;
    return captures;
}

[[noreturn]] void invalidate(Capture &capture, CUresult code) {
    capture.isInvalid = true;
    reject(code);
}

template <class Predicate>
void invalidateAll(const Predicate &isDisturbed, CUresult code) {
    if (!isAnyCaptureActive)
        return;
    const std::scoped_lock guard(graphMutex());
    bool any = false;
    for (const std::shared_ptr<Capture> &capture : activeCaptures())
        if (isDisturbed(*capture))
            any = capture->isInvalid = true;
    require(!any, code);
}

// The legacy stream would have to wait for work that will never run.
bool entanglesLegacyStream(const Capture &capture, const Stream &stream) {
    return stream.role == Stream::Role::Legacy && std::ranges::any_of(capture.streams, [&](const auto &member) {
               return member->context == stream.context && member->isBlocking();
           });
}

void rejectIfEntangled(const Stream &stream) {
    invalidateAll([&](const Capture &capture) { return entanglesLegacyStream(capture, stream); },
                  CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

CapturePoint &activePoint(Stream &stream) {
    require(stream.capturePoint, CUDA_ERROR_ILLEGAL_STATE);
    require(!stream.capturePoint->capture->isInvalid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    return *stream.capturePoint;
}

void extend(CapturePoint &point, CUgraphNode node, CUgraphEdgeData data) {
    if (std::ranges::find(point.nodes, node) != point.nodes.end())
        return;
    point.nodes.push_back(node);
    point.edgeData.push_back(data);
}

CapturePoint &enlist(const std::shared_ptr<Capture> &capture, Stream &stream) {
    capture->streams.push_back(stream.shared());
    stream.capturePoint = std::make_shared<CapturePoint>(capture);
    return *stream.capturePoint;
}

// Whether every stream's last nodes lead to those of the stream that began the capture.
bool isJoined(const Capture &capture) {
    if (capture.streams.size() == 1)
        return true;
    std::vector<CUgraphNode> backlog = capture.streams.front()->capturePoint->nodes;
    backlog.insert(backlog.end(), capture.disowned.begin(), capture.disowned.end());
    std::unordered_set<CUgraphNode> reached;
    while (!backlog.empty()) {
        const std::shared_ptr<Node> node = Node::find(backlog.back());
        backlog.pop_back();
        if (node && reached.insert(node->handle()).second)
            for (const Link &dependency : node->dependencies)
                backlog.push_back(dependency.node->handle());
    }
    return std::ranges::all_of(capture.streams, [&](const auto &stream) {
        return std::ranges::all_of(stream->capturePoint->nodes,
                                   [&](CUgraphNode node) { return reached.contains(node); });
    });
}

// Returns the graph, unless the capture is invalid.
CUgraph dissolve(const Stream &member) {
    const std::shared_ptr<Capture> capture = member.capturePoint->capture;
    for (const std::shared_ptr<Stream> &stream : std::exchange(capture->streams, {}))
        stream->capturePoint = nullptr;
    std::erase(activeCaptures(), capture);
    isAnyCaptureActive = !activeCaptures().empty();

    const std::shared_ptr<Graph> graph = std::move(capture->graph);
    graph->isBeingCaptured = false;
    if (capture->isInvalid && capture->ownsGraph)
        graph->retire();
    return capture->isInvalid ? nullptr : graph->handle();
}

} // namespace

std::recursive_mutex &graphMutex() {
    static auto &mutex = *new std::recursive_mutex;
    return mutex;
}

void beginCapture(Stream &stream, CUstreamCaptureMode mode, Graph *graph, std::span<const Link> dependencies) {
    static uint64_t capturesBegun = 0;
    require(stream.role != Stream::Role::Legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    require(!stream.capturePoint && !(graph && graph->isBeingCaptured), CUDA_ERROR_ILLEGAL_STATE);

    const auto capture = std::make_shared<Capture>(++capturesBegun, mode, std::this_thread::get_id(),
                                                   graph ? graph->shared() : Graph::create(), !graph);
    capture->graph->isBeingCaptured = true;
    CapturePoint &point = enlist(capture, stream);
    for (const Link &dependency : dependencies)
        extend(point, dependency.node->handle(), dependency.data);
    activeCaptures().push_back(capture);
    isAnyCaptureActive = true;
}

CUgraph endCapture(Stream &stream) {
    require(stream.capturePoint, CUDA_ERROR_ILLEGAL_STATE);
    const std::shared_ptr<Capture> capture = stream.capturePoint->capture;
    if (capture->streams.front().get() != &stream)
        invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);

    CUresult result = CUDA_SUCCESS;
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != std::this_thread::get_id())
        result = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    else if (capture->isInvalid)
        result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    else if (!isJoined(*capture))
        result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    capture->isInvalid = result != CUDA_SUCCESS;
    const CUgraph graph = dissolve(stream);
    require(graph, result);
    return graph;
}

void updateCaptureDependencies(Stream &stream, std::span<const CUgraphNode> nodes, const CUgraphEdgeData *data,
                               bool replaces) {
    CapturePoint &point = activePoint(stream);
    const std::vector<Link> links = point.capture->graph->linksTo(nodes, data);
    if (replaces) {
        std::ranges::copy(std::exchange(point.nodes, {}), std::back_inserter(point.capture->disowned));
        point.edgeData.clear();
    }
    for (const Link &link : links)
        extend(point, link.node->handle(), link.data);
}

CaptureInfo captureInfo(const Stream &stream) {
    for (const std::shared_ptr<Capture> &capture : activeCaptures())
        require(!entanglesLegacyStream(*capture, stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (!stream.capturePoint)
        return {};
    const Capture &capture = *stream.capturePoint->capture;
    if (capture.isInvalid)
        return {.status = CU_STREAM_CAPTURE_STATUS_INVALIDATED};
    return {.status = CU_STREAM_CAPTURE_STATUS_ACTIVE, .id = capture.id, .graph = capture.graph->handle()};
}

bool isCapturing(Stream &stream) {
    if (!isAnyCaptureActive) [[likely]]
        return false;
    const std::scoped_lock guard(graphMutex());
    rejectIfEntangled(stream);
    if (!stream.capturePoint)
        return false;
    activePoint(stream);
    return true;
}

void addToCapture(Stream &stream, Operation operation) {
    const std::scoped_lock guard(graphMutex());
    CapturePoint &point = activePoint(stream);
    auto *launch = std::get_if<KernelLaunch>(&operation);
    if (launch && stream.priority != 0 && !launch->attributes.has(CU_LAUNCH_ATTRIBUTE_PRIORITY))
        launch->attributes.set(LaunchAttributes::OfNode, CU_LAUNCH_ATTRIBUTE_PRIORITY, {.priority = stream.priority});

    Graph &graph = *point.capture->graph;
    point.nodes = {graph.add(std::move(operation), graph.linksTo(point.nodes, point.edgeData.data())).handle()};
    point.edgeData = {{}};
}

void rejectIfCapturing(Stream &stream) {
    const auto includesStream = [&](const Capture &capture) {
        return stream.capturePoint && stream.capturePoint->capture.get() == &capture;
    };
    rejectIfEntangled(stream);
    invalidateAll(includesStream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void rejectIfCapturing(Context &context) {
    const auto isInContext = [&](const std::shared_ptr<Stream> &stream) { return stream->context == &context; };
    invalidateAll([&](const Capture &capture) { return std::ranges::any_of(capture.streams, isInContext); },
                  CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void rejectIfCaptured(Event &event, Harm harm) {
    if (!event.isCaptured)
        return;
    const std::scoped_lock guard(graphMutex());
    require(event.capturePoint->capture->graph);
    require(harm == Harm::Invalidates, CUDA_ERROR_CAPTURED_EVENT);
    invalidate(*event.capturePoint->capture, CUDA_ERROR_CAPTURED_EVENT);
}

void rejectIfUnsafe() {
    invalidateAll(
        [](const Capture &capture) {
            const CUstreamCaptureMode mode = ThreadState::get().captureMode;
            if (mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED)
                return false;
            return capture.thread == std::this_thread::get_id() ||
                   (mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
        },
        CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void invalidateCapture(Stream &stream) {
    if (!isAnyCaptureActive)
        return;
    const std::scoped_lock guard(graphMutex());
    if (stream.capturePoint)
        stream.capturePoint->capture->isInvalid = true;
}

// A stream that was forked into a capture may be destroyed before it ends. The one that began it takes it along.
void abandonCapture(Stream &stream) {
    if (!isAnyCaptureActive)
        return;
    const std::scoped_lock guard(graphMutex());
    if (!stream.capturePoint || stream.capturePoint->capture->streams.front().get() != &stream)
        return;
    stream.capturePoint->capture->isInvalid = true;
    dissolve(stream);
}

void recordEvent(Event &event, Stream &stream, bool isExternal) {
    if (!isCapturing(stream)) {
        require(!isExternal, CUDA_ERROR_ILLEGAL_STATE);
        event.record(stream);
    } else if (isExternal) {
        addToCapture(stream, EventRecord{event.shared()});
    } else {
        const std::scoped_lock guard(graphMutex());
        event.capturePoint = std::make_shared<CapturePoint>(activePoint(stream));
        event.isCaptured = true;
    }
}

void waitForEvent(Stream &stream, Event &event, bool isExternal) {
    const bool capturing = isCapturing(stream);
    if (isExternal) {
        require(capturing, CUDA_ERROR_ILLEGAL_STATE);
        addToCapture(stream, EventWait{event.shared()});
        return;
    }
    if (!event.isCaptured) {

        require(!capturing || !event.wasRecorded, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
        stream.holdFor(event.marker());
        return;
    }

    const std::scoped_lock guard(graphMutex());
    const CapturePoint &recorded = *event.capturePoint;
    Capture &capture = *recorded.capture;
    require(capture.graph && !capture.isInvalid);
    if (stream.role == Stream::Role::Legacy)
        invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    CapturePoint &point = stream.capturePoint ? *stream.capturePoint : enlist(recorded.capture, stream);
    if (point.capture != recorded.capture)
        invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    for (size_t index = 0; index < recorded.nodes.size(); ++index)
        extend(point, recorded.nodes[index], recorded.edgeData[index]);
}

} // namespace microcuda

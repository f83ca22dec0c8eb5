// Stream capture.
#include "libcuda/api/graph_lock.h"
#include "libcuda/core/graph.h"

#include <algorithm>

namespace microcuda::api {

ENTRY(cuStreamBeginCapture_v2, GraphLock, Stream &stream, CUstreamCaptureMode mode) {
    beginCapture(stream, mode, nullptr, {});
}

ENTRY(cuStreamBeginCapture, GraphLock, Stream &stream) {
    beginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, nullptr, {});
}

ENTRY(cuStreamBeginCaptureToGraph, GraphLock, Stream &stream, Graph &graph, const CUgraphNode *dependencies,
      const CUgraphEdgeData *data, size_t count, CUstreamCaptureMode mode) {
    beginCapture(stream, mode, &graph, graph.linksTo({dependencies, count}, data));
}

ENTRY(cuStreamEndCapture, GraphLock, Stream &stream, CUgraph *graph) {
    storeIfWanted(graph, nullptr);
    storeIfWanted(graph, endCapture(stream));
}

ENTRY(cuStreamIsCapturing, GraphLock, Stream &stream, CUstreamCaptureStatus &status) {
    status = captureInfo(stream).status;
}

ENTRY(cuStreamGetCaptureInfo_v3, GraphLock, Stream &stream, CUstreamCaptureStatus &status, cuuint64_t *id,
      CUgraph *graph, const CUgraphNode **dependencies, const CUgraphEdgeData **data, size_t *count) {
    require(dependencies || !data);
    const CaptureInfo info = captureInfo(stream);
    status = info.status;
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return;
    const CapturePoint &point = *stream.capturePoint;
    require(!dependencies || data || std::ranges::all_of(point.edgeData, isDefault), CUDA_ERROR_LOSSY_QUERY);
    storeIfWanted(id, info.id);
    storeIfWanted(graph, info.graph);
    storeIfWanted(dependencies, point.nodes.data());
    storeIfWanted(data, point.edgeData.data());
    storeIfWanted(count, point.nodes.size());
}

ENTRY(cuStreamGetCaptureInfo_v2, GraphLock lock, Stream &stream, CUstreamCaptureStatus &status, cuuint64_t *id,
      CUgraph *graph, const CUgraphNode **dependencies, size_t *count) {
    cuStreamGetCaptureInfo_v3Body(lock, stream, status, id, graph, dependencies, nullptr, count);
}

ENTRY(cuStreamGetCaptureInfo, GraphLock lock, Stream &stream, CUstreamCaptureStatus &status, cuuint64_t *id) {
    cuStreamGetCaptureInfo_v2Body(lock, stream, status, id, nullptr, nullptr, nullptr);
}

ENTRY(cuStreamUpdateCaptureDependencies_v2, GraphLock, Stream &stream, const CUgraphNode *nodes,
      const CUgraphEdgeData *data, size_t count, unsigned flags) {
    requireFlags(flags, CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    updateCaptureDependencies(stream, {nodes, count}, data, flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}

ENTRY(cuStreamUpdateCaptureDependencies, GraphLock lock, Stream &stream, const CUgraphNode *nodes, size_t count,
      unsigned flags) {
    cuStreamUpdateCaptureDependencies_v2Body(lock, stream, nodes, nullptr, count, flags);
}

ENTRY(cuThreadExchangeStreamCaptureMode, CUstreamCaptureMode &mode) { std::swap(mode, ThreadState::get().captureMode); }

} // namespace microcuda::api

// Stream capture: while it is on, what is queued on a stream becomes nodes of a graph.
#pragma once

#include "libcuda/core/context.h"

#include <mutex>

namespace microcuda {

class Event;
class Stream;

// Guards all graphs and captures. Nothing takes it to launch a kernel while no capture is under way.
std::recursive_mutex &graphMutex();

// For a call that cannot be captured. These reject it, and invalidate the captures that it would have disturbed.
void rejectIfCapturing(Stream &stream);
void rejectIfCapturing(Context &context);
void rejectIfCaptured(Event &event);
// For what the manual calls potentially unsafe, such as allocation; see cuThreadExchangeStreamCaptureMode.
void rejectIfUnsafe();

// These do nothing to a stream that is not capturing.
void invalidateCapture(Stream &stream);
void abandonCapture(Stream &stream);

// `isExternal` asks for a node in the graph, and not for an edge.
void recordEvent(Event &event, Stream &stream, bool isExternal = false);
void waitForEvent(Stream &stream, Event &event, bool isExternal);

} // namespace microcuda

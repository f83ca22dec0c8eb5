#include "libcuda/core/capture.h"

#include "libcuda/core/operation.h"

namespace microcuda {

std::recursive_mutex &graphMutex() {
    static auto &mutex = *new std::recursive_mutex;
    return mutex;
}

// No entry point begins a capture yet, so no stream is capturing.
bool isCapturing(Stream &) { return false; }
void addToCapture(Stream &, Operation) { reject(CUDA_ERROR_ILLEGAL_STATE); }
void rejectIfCapturing(Stream &) {}
void rejectIfCapturing(Context &) {}
void rejectIfCaptured(Event &) {}
void rejectIfUnsafe() {}
void invalidateCapture(Stream &) {}
void abandonCapture(Stream &) {}

void recordEvent(Event &event, Stream &stream, bool isExternal) {
    require(!isExternal, CUDA_ERROR_ILLEGAL_STATE);
    event.record(stream);
}

void waitForEvent(Stream &stream, Event &event, bool) { stream.holdFor(event.marker()); }

} // namespace microcuda

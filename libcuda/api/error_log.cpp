#include "libcuda/api/error_log.h"

#include "libcuda/api/entry.h"
#include "support/error.h"
#include "support/log.h"

#include <deque>
#include <fstream>
#include <mutex>

namespace microcuda::api {
namespace {

constexpr size_t mostLines = 100;
constexpr size_t longestLine = 255;

struct Listener final : ObjectOf<Listener, CUlogsCallbackHandle, CUDA_ERROR_INVALID_VALUE> {
    Listener(CUlogsCallback callback, void *data) : callback(callback), data(data) {}

    const CUlogsCallback callback;
    void *const data;
};

struct ErrorLog {
    // As many of the newest lines from `position` on as fit in `capacity`. Moves `position`, if any, to the end.
    std::string read(CUlogIterator *position, size_t capacity) {
        const std::scoped_lock guard(mutex);
        const size_t wanted = std::min<size_t>(position ? written - *position : written, lines.size());
        std::string text;
        for (auto line = lines.rbegin(); line != lines.rbegin() + wanted && text.size() + line->size() < capacity;
             ++line)
            text.insert(0, *line);
        require(wanted == 0 || !text.empty());
        storeIfWanted(position, written);
        return text;
    }

    std::recursive_mutex mutex;
    std::deque<std::string> lines;
    CUlogIterator written = 0;
    std::vector<std::shared_ptr<Listener>> listeners;
};

ErrorLog &errorLog() {
    static ErrorLog &log = *new ErrorLog;
    return log;
}

} // namespace

void reportError(const std::string &message) {
    log(LogLevel::Error, message);
    ErrorLog &kept = errorLog();
    const std::scoped_lock guard(kept.mutex);
    kept.lines.push_back(message.substr(0, longestLine) + "\n");
    if (++kept.written > mostLines)
        kept.lines.pop_front();
    for (const std::shared_ptr<Listener> &listener : std::vector(kept.listeners))
        listener->callback(listener->data, CU_LOG_LEVEL_ERROR, std::string(message).data(), message.size());
}

ENTRY(cuLogsRegisterCallback, CUlogsCallback callback, void *data, CUlogsCallbackHandle *handle) {
    require(callback);
    const std::scoped_lock guard(errorLog().mutex);
    storeIfWanted(handle, errorLog().listeners.emplace_back(Listener::create(callback, data))->handle());
}

ENTRY(cuLogsUnregisterCallback, Listener &listener) {
    listener.destroy();
    const std::scoped_lock guard(errorLog().mutex);
    std::erase(errorLog().listeners, listener.shared());
}

ENTRY(cuLogsCurrent, CUlogIterator &position, unsigned flags) {
    require(flags == 0);
    const std::scoped_lock guard(errorLog().mutex);
    position = errorLog().written;
}

ENTRY(cuLogsDumpToMemory, CUlogIterator *position, char *buffer, size_t &size, unsigned flags) {
    require(buffer && size != 0 && flags == 0);
    const std::string text = errorLog().read(position, std::exchange(size, 0));
    size = text.copy(buffer, text.size());
    buffer[size] = '\0';
}

ENTRY(cuLogsDumpToFile, CUlogIterator *position, const char *path, unsigned flags) {
    require(path && flags == 0);
    std::ofstream file(path);
    if (!file || !(file << errorLog().read(position, SIZE_MAX) << std::flush))
        fail(ErrorCode::OperatingSystem, "cannot write the error log to {:?}", path);
}

} // namespace microcuda::api

#include "libcuda/api/dispatch.h"

#include "libcuda/api/entry.h"
#include "libcuda/api/error_log.h"
#include "libcuda/loader/loader.h"
#include "support/error.h"
#include "support/log.h"

#include <pthread.h>

#include <new>
#include <string>

namespace microcuda::api {
namespace {

enum class Life : uint8_t { Uninitialized, Initialized, Forked };
std::atomic<Life> life = Life::Uninitialized;

struct EntryState {
    bool isRefused = false; // by the pack's profile
    std::atomic<bool> wasDeclined = false;
};

EntryState &stateOf(const EntryPoint &entry) {
    static EntryState *const states = [] {
        auto *states = new EntryState[entryPoints().size()];
        if (const ApiProfile &profile = loader::apiProfile(); !profile.unsupported.empty())
            for (size_t index = 0; index < entryPoints().size(); ++index)
                states[index].isRefused = profile.refuses(entryPoints()[index].symbol);
        return states;
    }();
    return states[&entry - entryPoints().data()];
}

std::string textOf(const TracedValue &value) {
    using enum TracedValue::Kind;
    switch (value.kind) {
    case Signed:
        return std::to_string(value.number);
    case Address:
        return fmt::format("{:#x}", value.address);
    case Real:
        return fmt::format("{}", value.real);
    case Text:
        return value.text ? fmt::format("{:?}", value.text) : "NULL";
    default:
        return "{...}";
    }
}

} // namespace

void markInitialized() {
    Life expected = Life::Uninitialized;
    if (!life.compare_exchange_strong(expected, Life::Initialized))
        return;
    // A child has none of our threads, and may find our locks held.
    pthread_atfork(nullptr, nullptr, [] {
        life = Life::Forked;
        callsAreDirect = false;
    });
    callsAreDirect = !isLogged(LogLevel::Trace) && loader::apiProfile().unsupported.empty();
}

CUresult admit(const EntryPoint &entry) noexcept {
    const Life now = life;
    if (now == Life::Forked)
        return entry.needsInit || entry.name == std::string_view("cuInit") ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS;
    if (stateOf(entry).isRefused)
        return Stub{CUDA_ERROR_NOT_SUPPORTED, "is not supported under this pack's API profile"}.decline(entry);
    if (routeOf(entry).isForwarded)
        return CUDA_SUCCESS;
    return now == Life::Initialized || !entry.needsInit ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult Stub::decline(const EntryPoint &entry) const noexcept {
    if (!stateOf(entry).wasDeclined.exchange(true))
        reportError(fmt::format("{} {}", entry.symbol, reason));
    return result;
}

void trace(const EntryPoint &entry, std::initializer_list<TracedValue> arguments, CUresult result) noexcept {
    if (!isLogged(LogLevel::Trace))
        return;
    std::string line;
    std::string_view names = entry.parameters;
    for (const TracedValue &argument : arguments) {
        const std::string_view name = names.substr(0, names.find(' '));
        names.remove_prefix(std::min(name.size() + 1, names.size()));
        line += fmt::format("{}{}={}", line.empty() ? "" : ", ", name, textOf(argument));
    }
    log(LogLevel::Trace, fmt::format("{}({}) = {}", entry.symbol, line, nameOf(result) ? nameOf(result) : "?"));
}

CUresult Call::failure() const {
    try {
        throw;
    } catch (const Rejection &rejection) {
        return rejection.code;
    } catch (const Error &error) {
        reportError(error.what());
        return static_cast<CUresult>(error.code);
    } catch (const std::bad_alloc &) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    } catch (const std::length_error &) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    } catch (const std::exception &error) {
        reportError(fmt::format("{} failed unexpectedly: {}", entry.symbol, error.what()));
        return CUDA_ERROR_UNKNOWN;
    }
    // Anything else is the host's own, such as the unwinding of a cancelled thread, and goes on.
}

} // namespace microcuda::api

// Waits for each launch of the chosen kernel, then saves its arguments and the allocations that they point into.
#include "libcuda/snapshot/capture.h"

#include "libcuda/snapshot/staging.h"
#include "support/cxx_name.h"
#include "support/error.h"
#include "support/files.h"
#include "support/log.h"
#include "support/settings.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

namespace microcuda::snapshot {
namespace {

constexpr size_t copyBytes = size_t{8} << 20;

thread_local bool watching = false;

struct Watching {
    Watching() { watching = true; }
    ~Watching() { watching = false; }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, CUresult (*)(Handle)>;

void check(CUresult result, std::string_view action) {
    if (result == CUDA_SUCCESS)
        return;
    const char *name = nullptr;
    cuGetErrorName(result, &name);
    fail(ErrorCode::Unknown, "{} failed with {}", action, name ? name : "an unknown error");
}

struct Kernel {
    const char *name = nullptr; // null for a bad handle
    bool isLibraryKernel = false;
};

Kernel identify(CUfunction function) {
    const char *name = nullptr;
    if (function && cuFuncGetName(&name, function) == CUDA_SUCCESS)
        return {name, false};
    if (function && cuKernelGetName(&name, reinterpret_cast<CUkernel>(function)) == CUDA_SUCCESS)
        return {name, true};
    return {};
}

std::string_view packedArguments(void **extra) {
    const char *buffer = nullptr;
    const size_t *size = nullptr;
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = static_cast<const char *>(extra[1]);
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = static_cast<const size_t *>(extra[1]);
    }
    return buffer && size ? std::string_view(buffer, *size) : std::string_view();
}

// Only for a launch that the driver has accepted, since that vouches for the pointers.
std::vector<std::string> argumentsOf(const Launch &launch, Kernel kernel) {
    const std::string_view packed = packedArguments(launch.extra);
    for (std::vector<std::string> arguments;;) {
        const size_t index = arguments.size();
        size_t offset = 0, size = 0;
        const CUresult result =
            kernel.isLibraryKernel
                ? cuKernelGetParamInfo(reinterpret_cast<CUkernel>(launch.function), index, &offset, &size)
                : cuFuncGetParamInfo(launch.function, index, &offset, &size);
        if (result == CUDA_ERROR_INVALID_VALUE) // past the last
            return arguments;
        check(result, "asking for its parameters");
        if (launch.pointers)
            arguments.emplace_back(static_cast<const char *>(launch.pointers[index]), size);
        else
            arguments.emplace_back(packed.substr(std::min(offset, packed.size()), size)).resize(size);
    }
}

struct Allocation {
    CUdeviceptr start = 0;
    size_t size = 0;

    bool operator==(const Allocation &) const = default;
};

// A pointer may also be one past the end, as that of a range is.
std::optional<Allocation> allocationAround(CUdeviceptr address) {
    for (const CUdeviceptr probe : {address, address - 1})
        if (Allocation found; address != 0 && cuMemGetAddressRange_v2(&found.start, &found.size, probe) == CUDA_SUCCESS)
            return found;
    return std::nullopt;
}

void saveMemory(Allocation allocation, CUstream stream, const Path &path) {
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file)
        failSystemCall("write", path);
    file.write(std::string(headerBytes, 0), path);
    std::string piece;
    for (size_t done = 0; done < allocation.size; done += piece.size()) {
        piece.resize(std::min(copyBytes, allocation.size - done));
        check(cuMemcpyAsync(addressOf(piece.data()), allocation.start + done, piece.size(), stream), "reading memory");
        check(cuStreamSynchronize(stream), "reading memory");
        file.write(piece, path);
    }
}

// Launches into a graph that is thrown away, so that compiling and loading the kernel are not counted as its time.
// If this fails, the real launch will say why.
void rehearse(const Launch &launch) {
    CUstream stream = nullptr;
    if (cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
        return;
    if (cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED) == CUDA_SUCCESS) {
        CUlaunchConfig config = launch.config;
        config.hStream = stream;
        config.numAttrs = 0;
        cuLaunchKernelEx(&config, launch.function, launch.pointers, launch.extra);
        if (CUgraph graph = nullptr; cuStreamEndCapture(stream, &graph) == CUDA_SUCCESS)
            cuGraphDestroy(graph);
    }
    cuStreamDestroy_v2(stream);
}

Owned<CUevent> newEvent() {
    CUevent event = nullptr;
    check(cuEventCreate(&event, CU_EVENT_DEFAULT), "creating an event");
    return {event, cuEventDestroy_v2};
}

class Recorder {
public:
    bool wants(const std::string &name) {
        const std::scoped_lock guard(namesMutex);
        const auto [entry, isNew] = isWanted.try_emplace(name);
        if (isNew) {
            const CxxName declared(name);
            entry->second = declared.answersTo(wanted);
            append(seenFile, declared.name);
        }
        return entry->second;
    }

    // Sets `result` as soon as the launch has been made.
    void record(const Launch &launch, Kernel kernel, const std::function<CUresult()> &call,
                std::optional<CUresult> &result) {
        CUstream stream = launch.config.hStream;
        CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
        if (!launch.obstacle)
            check(cuStreamIsCapturing(stream, &capture), "using its stream");
        if (launch.obstacle || capture != CU_STREAM_CAPTURE_STATUS_NONE)
            fail(ErrorCode::NotSupported, "{}", launch.obstacle ? launch.obstacle : inGraph);

        const std::scoped_lock guard(launchMutex);
        rehearse(launch);
        const Owned<CUevent> start = newEvent(), end = newEvent();
        check(cuEventRecord(start.get(), stream), "earlier work");
        result = call();
        check(*result, "the launch");
        check(cuEventRecord(end.get(), stream), "running it");
        check(cuEventSynchronize(end.get()), "running it");
        float milliseconds = 0;
        check(cuEventElapsedTime(&milliseconds, start.get(), end.get()), "timing it");
        save(launch, kernel, milliseconds);
    }

    void append(const char *name, std::string_view line) const {
        const Path path = directory / name;
        const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
        if (!file)
            failSystemCall("write", path);
        file.write(printable(line) + '\n', path);
    }

private:
    // Making the folder claims the number, also against the program's other processes.
    Path claimFolder() {
        for (;;) {
            Path folder = directory / launchFolder(nextNumber++);
            if (mkdir(folder.c_str(), 0777) == 0)
                return folder;
            if (errno != EEXIST)
                failSystemCall("create", folder);
        }
    }

    void save(const Launch &launch, Kernel kernel, float milliseconds) {
        const Path folder = claimFolder();
        const CUlaunchConfig &config = launch.config;
        std::vector<Allocation> allocations; // numbered in order of mention, which is the same in every run
        std::vector<std::string> arguments;
        for (const std::string &argument : argumentsOf(launch, kernel)) {
            std::vector<std::string> bytes, pointers;
            for (const unsigned char byte : argument)
                bytes.push_back(std::to_string(byte));
            for (size_t at = 0; at + sizeof(CUdeviceptr) <= argument.size(); at += sizeof(CUdeviceptr)) {
                CUdeviceptr address = 0;
                std::memcpy(&address, &argument[at], sizeof address);
                const std::optional<Allocation> allocation = allocationAround(address);
                if (!allocation)
                    continue;
                const size_t number = std::ranges::find(allocations, *allocation) - allocations.begin();
                if (number == allocations.size()) {
                    allocations.push_back(*allocation);
                    saveMemory(*allocation, config.hStream, folder / allocationFile(number));
                }
                pointers.push_back(fmt::format(R"({{"at":{},"allocation":{},"offset":{},"size":{}}})", at, number,
                                               address - allocation->start, allocation->size));
            }
            arguments.push_back(
                fmt::format(R"({{"bytes":[{}],"pointers":[{}]}})", join(bytes, ","), join(pointers, ",")));
        }
        replaceFile(folder / rawFile,
                    fmt::format(R"({{"kernel":{:?},"grid":[{},{},{}],"block":[{},{},{}],"shared_bytes":{},)"
                                R"("milliseconds":{},"arguments":[{}]}})",
                                kernel.name, config.gridDimX, config.gridDimY, config.gridDimZ, config.blockDimX,
                                config.blockDimY, config.blockDimZ, config.sharedMemBytes, milliseconds,
                                join(arguments, ",")));
    }

    const Path directory = setting("SNAPSHOT").value_or("");
    const std::string wanted = setting("SNAPSHOT_KERNEL").value_or("");
    std::mutex namesMutex, launchMutex;
    std::map<std::string, bool> isWanted;
    size_t nextNumber = 0;
};

// Made as the library loads, since a program may change its environment later. It outlives the program's destructors.
Recorder *const recorder = setting("SNAPSHOT") ? new Recorder : nullptr;

void reportProblem(const char *kernel, const char *reason) noexcept {
    try {
        recorder->append(problemFile, fmt::format("a launch of {} could not be saved: {}", kernel, reason));
    } catch (const std::exception &problem) {
        log(LogLevel::Error, problem.what());
    }
}

} // namespace

const bool isRequested = recorder != nullptr;

bool isWatching() { return watching; }

CUresult watchLaunch(Launch launch, bool usesPerThreadStream, const std::function<CUresult()> &call) {
    const Watching scope;
    if (usesPerThreadStream && !launch.config.hStream)
        launch.config.hStream = CU_STREAM_PER_THREAD;
    const Kernel kernel = identify(launch.function);
    std::optional<CUresult> result;
    try {
        if (kernel.name && recorder->wants(kernel.name))
            recorder->record(launch, kernel, call, result);
    } catch (const std::exception &problem) {
        reportProblem(kernel.name, problem.what());
    }
    return result ? *result : call();
}

} // namespace microcuda::snapshot

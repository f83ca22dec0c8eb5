// Many threads use streams, events, graphs, allocation, contexts and unloading at once, and check every result. Some
// also destroy handles that others are using. Arguments: the number of threads, and of rounds for each.
#include "tests/hosts/client.h"

#include <atomic>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr unsigned folded(unsigned old, unsigned value) { return (old * 3) + value + 7; }

// Handles that any thread may replace and destroy at any time.
std::atomic<CUevent> contestedEvent;
std::atomic<CUstream> contestedStream;
std::atomic<CUgraph> contestedGraph;

void okOrStale(CUresult result) {
    expect(result == CUDA_SUCCESS || result == CUDA_ERROR_INVALID_HANDLE || result == CUDA_ERROR_INVALID_VALUE);
}

class Client {
public:
    explicit Client(unsigned seed) : random(seed) {
        // Capture is per thread here, so other threads' allocations must not disturb it.
        CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        ok(cuThreadExchangeStreamCaptureMode(&mode));
        ok(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
        ok(cuStreamCreateWithPriority(&side, CU_STREAM_NON_BLOCKING, -static_cast<int>(seed % 3)));
        ok(cuEventCreate(&event, seed % 2 == 0 ? CU_EVENT_DISABLE_TIMING : 0));
    }

    void step() {
        constexpr std::array steps = {&Client::alternateStreams, &Client::replayGraph,   &Client::moveMemory,
                                      &Client::unloadEarly,      &Client::useOwnContext, &Client::useDefaultStreams,
                                      &Client::waitInKernels,    &Client::contend};
        (this->*steps[random() % steps.size()])();
        expect(readWord(word, stream) == expected);
    }

private:
    void fold(const Kernels &from, CUstream on) {
        const unsigned value = random() % 100;
        from.launch("fold", word, value, on);
        expected = folded(expected, value);
    }

    void order(CUstream first, CUstream second) const {
        ok(cuEventRecord(event, first));
        ok(cuStreamWaitEvent(second, event, 0));
    }

    void alternateStreams() {
        for (int turn = 0; turn < 4; ++turn) {
            fold(kernels, stream);
            order(stream, side);
            fold(kernels, side);
            order(side, stream);
        }
    }

    void replayGraph() {
        CUgraph graph = nullptr;
        CUgraphExec executable = nullptr;
        CUdeviceptr scratch = 0;
        unsigned calls = 0;
        ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        ok(cuMemAllocAsync(&scratch, 4096, stream));
        order(stream, side);
        ok(cuMemsetD32Async(scratch, 1, 1024, side));
        ok(cuLaunchHostFunc(side, [](void *count) { ++*static_cast<unsigned *>(count); }, &calls));
        kernels.launch("add", word, 1, stream, 9, 40);
        order(side, stream);
        ok(cuMemFreeAsync(scratch, stream));
        ok(cuStreamEndCapture(stream, &graph));
        ok(cuGraphInstantiate(&executable, graph, 0));
        ok(cuGraphDestroy(graph));
        for (CUstream on : {side, stream, stream})
            ok(cuGraphLaunch(executable, on));
        ok(cuGraphExecDestroy(executable));
        ok(cuStreamSynchronize(stream));
        expect(calls == 3);
        expected += 3 * 9 * 40;
    }

    void moveMemory() {
        const size_t words = 1 + (random() % 400'000);
        CUdeviceptr pooled = 0;
        CUdeviceptr plain = 0;
        ok(cuMemAllocAsync(&pooled, words * 4, stream));
        ok(cuMemAlloc(&plain, words * 4));
        expect(readWord(pooled + ((words - 1) * 4), stream) == 0 && readWord(plain, stream) == 0);
        expected = random();
        ok(cuMemsetD32Async(pooled, expected, words, stream));
        ok(cuMemcpyDtoDAsync(plain, pooled, words * 4, stream));
        ok(cuMemFreeAsync(pooled, stream));
        ok(cuMemcpyDtoDAsync(word, plain + (random() % words * 4), 4, stream));
        ok(cuMemFree(plain));
    }

    void unloadEarly() {
        const Kernels brief;
        fold(brief, stream);
        ok(cuModuleUnload(brief.module));
    }

    void useOwnContext() {
        CUcontext context = nullptr;
        ok(cuCtxCreate(&context, nullptr, 0, 0));
        const Kernels own;
        fold(own, CU_STREAM_PER_THREAD);
        own.launch("await", newWord(), 1); // never satisfied: destroying the context ends it
        ok(cuCtxDestroy(context));
    }

    void useDefaultStreams() {
        CUstream blocking = nullptr;
        ok(cuStreamCreate(&blocking, 0));
        for (CUstream on : {blocking, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, CU_STREAM_LEGACY, blocking})
            fold(kernels, on);
        ok(cuStreamDestroy(blocking));
        ok(cuStreamSynchronize(CU_STREAM_LEGACY));
    }

    void waitInKernels() {
        ok(cuMemsetD32Async(word, 0, 1, stream));
        order(stream, side);
        kernels.launch("await", word, 12 * 33, side);
        kernels.launch("meet", word, 12 * 33, stream, 12, 33);
        order(side, stream);
        expected = 12 * 33;
    }

    void contend() {
        CUevent freshEvent = nullptr;
        CUstream freshStream = nullptr;
        CUgraph freshGraph = nullptr;
        CUgraphNode node = nullptr;
        ok(cuEventCreate(&freshEvent, 0));
        ok(cuStreamCreate(&freshStream, 0));
        ok(cuGraphCreate(&freshGraph, 0));
        okOrStale(cuEventRecord(contestedEvent, contestedStream));
        okOrStale(cuStreamWaitEvent(stream, contestedEvent, 0));
        okOrStale(cuGraphAddEmptyNode(&node, contestedGraph, nullptr, 0));
        okOrStale(cuEventDestroy(contestedEvent.exchange(freshEvent)));
        okOrStale(cuStreamDestroy(contestedStream.exchange(freshStream)));
        okOrStale(cuGraphDestroy(contestedGraph.exchange(freshGraph)));
        okOrStale(cuGraphDestroyNode(node));
    }

    std::minstd_rand random;
    const Kernels kernels;
    const CUdeviceptr word = newWord();
    unsigned expected = 0;
    CUstream stream = nullptr, side = nullptr;
    CUevent event = nullptr;
};

} // namespace

int main(int count, char **arguments) {
    expect(count == 3);
    const int rounds = std::stoi(arguments[2]);
    std::vector<std::jthread> threads(std::stoi(arguments[1]));
    for (unsigned seed = 0; std::jthread &thread : threads)
        thread = std::jthread([rounds, seed = ++seed] {
            enterPrimaryContext();
            Client client(seed);
            for (int round = 0; round < rounds; ++round)
                client.step();
        });
}

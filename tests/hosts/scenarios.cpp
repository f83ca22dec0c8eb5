// Host programs with awkward habits. The one argument names a scenario, which exits with 0 if all went well.
#include "tests/hosts/client.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <map>
#include <string_view>
#include <thread>

namespace {

void runAKernel() {
    enterPrimaryContext();
    const CUdeviceptr word = newWord();
    Kernels().launch("add", word, 2, nullptr, 50, 64);
    expect(readWord(word) == 2 * 50 * 64);
}

volatile int *newProtectedPage() {
    return static_cast<int *>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

std::array<char, 1 << 16> signalStack;
std::atomic<int> faultsHandled = 0;

// As a garbage collector does: it faults on purpose, opens the page and goes on.
void handlesItsOwnFaults() {
    const stack_t stack{.ss_sp = signalStack.data(), .ss_size = signalStack.size()};
    sigaltstack(&stack, nullptr);
    struct sigaction action{};
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    action.sa_sigaction = [](int, siginfo_t *info, void *) {
        const auto *frame = static_cast<const char *>(__builtin_frame_address(0));
        expect(frame > signalStack.begin() && frame < signalStack.end());
        expect(mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE) == 0);
        ++faultsHandled;
    };
    sigaction(SIGSEGV, &action, nullptr);

    runAKernel();
    *newProtectedPage() = 1;
    expect(faultsHandled == 1);

    Kernels().launch("add", 0, 1);
    expect(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS && faultsHandled == 1);
    *newProtectedPage() = 1;
    expect(faultsHandled == 2);
}

void diesOfItsOwnFault() {
    runAKernel();
    *newProtectedPage() = 1;
}

void inChild(void (*body)()) {
    const pid_t child = fork();
    if (child == 0) {
        body();
        std::exit(0); // not _exit: the destructors are part of the test
    }
    int status = 0;
    expect(waitpid(child, &status, 0) == child && status == 0);
}

void forks() {
    inChild(runAKernel);
    runAKernel();
    Kernels().launch("await", newWord(), 1);
    inChild([] {
        CUdeviceptr word = 0;
        expect(cuInit(0) == CUDA_ERROR_NOT_INITIALIZED && cuCtxSynchronize() == CUDA_ERROR_NOT_INITIALIZED);
        expect(cuMemAlloc(&word, 4) == CUDA_ERROR_NOT_INITIALIZED);
    });
}

struct GlobalBuffer {
    GlobalBuffer() {
        if (std::getenv("ALLOCATE_BEFORE_MAIN")) {
            enterPrimaryContext();
            word = newWord();
        }
    }
    ~GlobalBuffer() {
        if (word == 0)
            return;
        expect(readWord(word) == 3);
        ok(cuMemFree(word));
        std::puts("freed");
    }
    CUdeviceptr word = 0;
} globalBuffer;

struct ThreadEvent {
    ~ThreadEvent() {
        ok(cuEventRecord(event, CU_STREAM_PER_THREAD));
        ok(cuEventSynchronize(event));
        ok(cuEventDestroy(event));
        std::puts("destroyed");
    }
    CUevent event = nullptr;
};

void callsFromDestructors() {
    const auto work = [] {
        thread_local ThreadEvent owned; // made before the driver's own state for the thread, so destroyed after it
        CUevent &event = owned.event;
        enterPrimaryContext();
        ok(cuEventCreate(&event, 0));
    };
    std::thread(work).join();
    work();
    Kernels().launch("add", globalBuffer.word, 3);
}

void exitsWithWorkPending() {
    enterPrimaryContext();
    for (int kind = 0; kind < 3; ++kind) {
        CUstream stream = nullptr;
        ok(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
        if (kind == 0)
            Kernels().launch("await", newWord(), 1, stream, 8);
        else if (kind == 1)
            ok(cuStreamWaitValue32(stream, newWord(), 1, CU_STREAM_WAIT_VALUE_EQ));
        else
            ok(cuLaunchHostFunc(stream, [](void *) { pause(); }, nullptr));
    }
}

// The thread that synchronises must leave the kernels to the workers.
void synchronisesOnASmallStack() {
    runAKernel(); // so that the compiler has done its work
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size_t{128} << 10);
    pthread_t thread{};
    expect(pthread_create(&thread, &attributes, [](void *) -> void * { return runAKernel(), nullptr; }, nullptr) == 0);
    pthread_join(thread, nullptr);
}

} // namespace

int main(int count, char **arguments) {
    const std::map<std::string_view, void (*)()> scenarios = {
        {"kernel", runAKernel},
        {"own-faults", handlesItsOwnFaults},
        {"crash", diesOfItsOwnFault},
        {"fork", forks},
        {"destructors", callsFromDestructors},
        {"pending", exitsWithWorkPending},
        {"small-stack", synchronisesOnASmallStack},
    };
    expect(count == 2);
    scenarios.at(arguments[1])();
}

/* Times grids, copies and fills through the driver beside plain threads that do the like, and reports the driver's
 * footprint. Run it in the folder of scale.ptx with MICROCUDA_THREADS set; both sides use that many threads. */
#include <cuda.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { Bytes = 512 << 20, MostThreads = 1024 };

static long threads;
static CUfunction chain;
static CUdeviceptr from, to;

static void check(CUresult result) {
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "a driver call returned %d\n", result);
        exit(1);
    }
}

static double microseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (now.tv_sec * 1e6) + (now.tv_nsec / 1e3);
}

static long resident_kib(void) {
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(line, sizeof line, file))
        exit(1);
    fclose(file);
    return strtol(line + strcspn(line, " "), NULL, 10) * (sysconf(_SC_PAGESIZE) / 1024);
}

static void launch(unsigned blocks, unsigned steps, unsigned slope) {
    void *arguments[] = {&to, &steps, &slope};
    check(cuLaunchKernel(chain, blocks, 1, 1, 128, 1, 1, 0, NULL, arguments, NULL));
}

static void on_threads(void *(*share)(void *)) {
    pthread_t ids[MostThreads];
    for (long index = 0; index < threads; index++)
        if (pthread_create(&ids[index], NULL, share, (void *)index) != 0)
            exit(1);
    for (long index = 0; index < threads; index++)
        pthread_join(ids[index], NULL);
}

static void *loop_share(void *index) {
    float x = (float)(long)index;
    for (long step = 0; step < 100000000 / threads; step++)
        x = (x * 0.5F) + 1;
    return x < 0 ? index : NULL;
}

/* Device pointers are host addresses, so both sides move the very same pages. */
static void *copy_share(void *index) {
    const size_t share = Bytes / threads;
    return memcpy((char *)to + ((long)index * share), (char *)from + ((long)index * share), share);
}

static void *fill_share(void *index) {
    const size_t share = Bytes / threads;
    return memset((char *)from + ((long)index * share), 1, share);
}

#define MEASURE(name, repeats, work)                                                                                   \
    do {                                                                                                               \
        double best = 1e18;                                                                                            \
        for (int repeat = 0; repeat < (repeats); repeat++) {                                                           \
            const double start = microseconds(CLOCK_MONOTONIC);                                                        \
            work;                                                                                                      \
            check(cuCtxSynchronize());                                                                                 \
            const double time = microseconds(CLOCK_MONOTONIC) - start;                                                 \
            best = time < best ? time : best;                                                                          \
        }                                                                                                              \
        printf("%-36s %12.1f us\n", name, best);                                                                       \
    } while (0)

int main(void) {
    const char *setting = getenv("MICROCUDA_THREADS");
    threads = setting ? strtol(setting, NULL, 10) : 0;
    if (threads < 1 || threads > MostThreads) {
        fputs("set MICROCUDA_THREADS\n", stderr);
        return 2;
    }

    CUcontext context;
    CUmodule module;
    check(cuInit(0));
    check(cuCtxCreate(&context, NULL, 0, 0));
    check(cuModuleLoad(&module, "scale.ptx"));
    check(cuModuleGetFunction(&chain, module, "chain"));
    launch(4096, 100, 0);
    check(cuCtxSynchronize());
    printf("%-36s %12ld KiB\n", "whole process after one kernel", resident_kib());

    MEASURE("plain parallel loop", 5, on_threads(loop_share));
    MEASURE("4,096 compute-bound blocks", 5, launch(4096, 10000, 0));
    MEASURE("a million tiny blocks", 10, launch(1000000, 1, 0));
    MEASURE("64 blocks of 1 to 64 units", 5, launch(64, 10000, 10000));
    MEASURE("1,024 short blocks", 200, launch(1024, 200, 0));
    MEASURE("1,000 launches of 64 tiny blocks", 10, for (int count = 0; count < 1000; count++) launch(64, 10, 0));

    check(cuMemAlloc(&from, Bytes));
    check(cuMemAlloc(&to, Bytes));
    MEASURE("plain parallel memset, 512 MiB", 8, on_threads(fill_share));
    MEASURE("cuMemsetD8, 512 MiB", 8, check(cuMemsetD8(from, 1, Bytes)));
    MEASURE("plain parallel memcpy, 512 MiB", 8, on_threads(copy_share));
    MEASURE("cuMemcpyDtoD, 512 MiB", 8, check(cuMemcpyDtoD(to, from, Bytes)));

    usleep(100000);
    const double before = microseconds(CLOCK_PROCESS_CPUTIME_ID);
    sleep(1);
    printf("%-36s %12.1f us\n", "CPU time in an idle second", microseconds(CLOCK_PROCESS_CPUTIME_ID) - before);
}

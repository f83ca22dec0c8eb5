/* The kernel ABI: what generated code and the driver agree on.
 *
 * Packs outlive releases, so this file only grows. Structures gain fields at their end and never change existing
 * ones; McKernelAbiVersion rises when generated code starts to rely on an addition. A driver runs code of its own
 * version and of every earlier one.
 *
 * Generated code holds no state and imports no symbol. All that it needs arrives through McLaunch and McFrame.
 */
#ifndef MICROCUDA_KERNEL_H
#define MICROCUDA_KERNEL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    McKernelAbiVersion = 1,
    McWarpSize = 32,
    /* Each area of an McFrame starts at a multiple of McFrameAlignment. The shared and local areas also have
     * McFrameMargin mapped, unused bytes before and after them, since a vector access covers idle lanes too. */
    McFrameAlignment = 1024,
    McFrameMargin = 4096,
    /* The size of the generic address range that belongs to a block's shared memory. */
    McSharedWindowBytes = 128 * 1024,
};

typedef struct McDim3 {
    uint32_t x, y, z;
} McDim3;

/* The memory of one resident block. The driver reuses a frame for block after block without clearing it. */
typedef struct McFrame {
    uint8_t *shared;         /* McSharedWindowBytes: static, then dynamic shared memory */
    uint8_t *local;          /* for each thread of each warp, idle lanes included, McLaunch::local_bytes */
    uint8_t *state;          /* for each warp, the bytes that the code asked for */
    void *driver;            /* the driver's own */
    uint32_t multiprocessor; /* %smid */
} McFrame;

typedef enum McTrap {
    McTrapInstruction = 0,   /* trap or brkpt */
    McTrapStackOverflow = 1, /* calls or alloca outgrew McLaunch::local_bytes */
    McTrapBadCall = 2,       /* an indirect call to something that is no function of that signature */
} McTrap;

/* What kernels ask of the driver. Each is called for one thread at a time, with generic addresses. */
typedef struct McServices {
    /* Abandons the block and fails the launch. Does not return. */
    void (*trap)(McFrame *frame, uint32_t trap);
    /* Reports a failed assert and marks the launch as failed. The thread then exits; the others go on. `block` and
     * `thread` are linear indices. */
    void (*assert_fail)(McFrame *frame, uint64_t block, uint32_t thread, const char *message, const char *file,
                        uint32_t line, const char *function);
    /* vprintf, as the PTX interoperability guide defines it. */
    int32_t (*print)(McFrame *frame, const char *format, const void *arguments);
    void *(*allocate)(McFrame *frame, uint64_t bytes);
    void (*release)(McFrame *frame, void *address);
    /* %globaltimer and %clock64 alike: the device's clock runs at 1 GHz. */
    uint64_t (*nanoseconds)(McFrame *frame);
    /* A texture or surface instruction, for all the `lanes` of a warp that name the same handle. Operands and the
     * four results are rows with an element for each lane, aligned to 64 bytes. Other lanes' operands are garbage,
     * and their results are ignored. */
    void (*image)(McFrame *frame, uint64_t handle, uint32_t operation, uint32_t lanes,
                  const uint32_t (*operands)[McWarpSize], uint32_t (*results)[McWarpSize]);
} McServices;

/* What all blocks of one launch share. It does not change while the launch runs. */
typedef struct McLaunch {
    McDim3 grid, block;
    const void *params;
    uint8_t *module_data;
    const McServices *services;
    uint64_t grid_id;              /* %gridid */
    uint32_t dynamic_shared_bytes; /* %dynamic_smem_size */
    uint32_t local_bytes;          /* per thread: the code's own need plus any stack; a multiple of 16 */
    uint32_t multiprocessors;      /* %nsmid */
    uint32_t environment[32];      /* %envreg0 to %envreg31 */
} McLaunch;

/* A kernel whose threads never wait, except at whole-block barriers that all reach together, is one function that
 * runs the blocks [first, end) to completion. Blocks are numbered with x fastest. */
typedef void McRunBlocks(const McLaunch *launch, McFrame *frame, uint64_t first, uint64_t end);

typedef enum McWaitReason {
    McWaitNone = 0,    /* ready; lanes bound for the same point may be gathered first */
    McWaitYield = 1,   /* polling: ready, once other lanes, warps and blocks have had a turn */
    McWaitWarp = 2,    /* for the lanes in McWarp::members that have not exited to wait with the same members */
    McWaitBarrier = 3, /* at barrier McWarp::barrier until McWarp::threads threads arrive (0: all not exited) */
    McWaitArrive = 4,  /* arrives at that barrier together with its warp, and goes on */
} McWaitReason;

/* Lanes of a warp that stopped at the same place. */
typedef struct McWait {
    uint32_t lanes;
    uint32_t point; /* where they resume. Lower points come earlier in the kernel; 0 is its start */
    uint32_t reason;
} McWait;

/* How a warp and the scheduler exchange data. Arrays of McWarpSize have one element for each lane; a step writes
 * those of the lanes that it leaves waiting. */
typedef struct McWarp {
    uint64_t offered[McWarpSize];  /* a lane's operand; at a barrier, 1 if it votes true and else 0 */
    uint64_t received[McWarpSize]; /* on release: the lane's own offer; from a barrier, the number of true votes */
    uint32_t members[McWarpSize];  /* on release from McWaitWarp: those of the members that took part */
    uint32_t barrier[McWarpSize];
    uint32_t threads[McWarpSize];
    McWait waits[McWarpSize];
    uint32_t index; /* of the warp in its block */
} McWarp;

/* Any other kernel is a function that runs `lanes` of one warp from `point` until each exits or waits. It returns
 * how many entries of McWarp::waits it filled; lanes in none of them have exited. Lanes released from McWaitWarp
 * read each other's `received`, so all of them are stepped before any other lane of that warp is released. */
typedef uint32_t McStepWarp(const McLaunch *launch, McFrame *frame, uint64_t block, McWarp *warp, uint32_t point,
                            uint32_t lanes);

#ifdef __cplusplus
}
#endif

#endif

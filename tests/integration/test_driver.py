"""What cannot be recorded on a GPU: stale handles, messages, progress on few cores, large transfers."""

import ctypes
import textwrap
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np
import pytest
from harness import LIBRARY, PTX_HEADER, ROOT, python, run

KERNELS = (ROOT / "tests" / "hosts" / "kernels.ptx").read_text()
INVALID_VALUE, INVALID_CONTEXT, INVALID_HANDLE = 1, 201, 400


def client(source, *arguments, **options):
    """Run `source` in a fresh process, with a context, the test kernels and a word of page-locked memory."""
    prelude = f"""
import ctypes, sys, time
from ctypes import byref, c_size_t, c_uint64, c_void_p
import numpy as np
from harness import Driver
cuda = Driver()
module, flag = cuda.load({KERNELS!r}), c_void_p()
cuda.cuMemAllocHost_v2(byref(flag), c_size_t(4))
word = ctypes.c_uint32.from_address(flag.value)

def new_stream():
    stream = c_void_p()
    cuda.cuStreamCreate(byref(stream), 1)
    return stream

def start(name, value, grid=1, block=1, stream=None, call="cuLaunchKernel"):
    number = ctypes.c_uint32(value)
    arguments = (c_void_p * 2)(ctypes.addressof(flag), ctypes.addressof(number))
    getattr(cuda, call)(cuda.function(module, name), grid, 1, 1, block, 1, 1, 0, stream, arguments, None)
"""
    return python(prelude + textwrap.dedent(source), *arguments, timeout=120, **options)


def test_bad_handles_are_refused(cuda):
    makers = {
        "stream": (lambda out: cuda.cuStreamCreate(out, 0), cuda.lib.cuStreamDestroy_v2, INVALID_HANDLE),
        "event": (lambda out: cuda.cuEventCreate(out, 0), cuda.lib.cuEventDestroy_v2, INVALID_HANDLE),
        "module": (lambda out: cuda.cuModuleLoadData(out, KERNELS.encode()), cuda.lib.cuModuleUnload, INVALID_HANDLE),
        "graph": (lambda out: cuda.cuGraphCreate(out, 0), cuda.lib.cuGraphDestroy, INVALID_VALUE),
    }
    live = {kind: c_void_p() for kind in makers}
    for kind, (make, destroy, refusal) in makers.items():
        stale = c_void_p()
        make(byref(stale))
        assert destroy(stale) == 0
        make(byref(live[kind]))  # takes the slot that was just freed
        others = [handle for other, handle in live.items() if other != kind]
        for bad in (stale, cuda.context, c_void_p(0xDEADBEEF), c_void_p(2**64 - 1), *others):
            assert destroy(bad) == refusal
    assert cuda.lib.cuCtxSetCurrent(live["stream"]) == INVALID_CONTEXT
    assert [destroy(live[kind]) for kind, (_, destroy, _) in makers.items()] == [0] * 4


def test_handles_die_with_their_module_and_context(cuda):
    module, event, value = cuda.load(KERNELS), c_void_p(), ctypes.c_int()
    function = cuda.function(module, "add")
    cuda.cuModuleUnload(module)
    assert cuda.lib.cuFuncGetAttribute(byref(value), 0, function) == INVALID_HANDLE
    cuda.cuEventCreate(byref(event), 0)
    cuda.reset()
    assert cuda.lib.cuEventQuery(event) == INVALID_HANDLE


def test_every_export_survives_null_arguments():
    names = run("nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARY).stdout.split()
    result = python(
        """
        import ctypes, sys
        from harness import Driver
        for name in sys.argv[1:]:
            print(name, flush=True)
            getattr(Driver().lib, name)(*[ctypes.c_void_p()] * 16)
        """,
        *names,
    )
    assert result.stdout.split() == names and "unexpectedly" not in result.stderr


def test_what_is_not_supported_says_so_once():
    result = client("print([cuda.lib.cuIpcCloseMemHandle(c_uint64(1)) for _ in range(3)], cuda.lib.cuMemFree(0))")
    assert result.stdout == "[801, 801, 801] 201\n"
    assert result.stderr.splitlines() == [
        "microcuda: cuIpcCloseMemHandle is not supported",
        "microcuda: cuMemFree takes 32-bit device pointers; call its _v2 revision",
    ]


def test_the_error_log_holds_what_was_printed(cuda):
    position, text, heard, listener = ctypes.c_uint(), ctypes.create_string_buffer(1000), [], c_void_p()
    callback = ctypes.CFUNCTYPE(None, c_void_p, ctypes.c_int, ctypes.c_char_p, c_size_t)(
        lambda *given: heard.append(given[2])
    )
    cuda.cuLogsCurrent(byref(position), 0)
    cuda.cuLogsRegisterCallback(callback, None, byref(listener))
    assert cuda.lib.cuModuleLoad(byref(c_void_p()), b"/absent.ptx") == 301
    cuda.cuLogsUnregisterCallback(listener)
    assert cuda.lib.cuLogsDumpToMemory(byref(position), text, byref(c_size_t(4)), 0) == INVALID_VALUE
    assert len(heard) == 1 and b"/absent.ptx" in heard[0]
    for expected in (heard[0] + b"\n", b""):
        cuda.cuLogsDumpToMemory(byref(position), text, byref(c_size_t(1000)), 0)
        assert text.value == expected


def test_running_ahead_of_a_stream_takes_bounded_memory():
    client("""
        import threading
        stream, pointer, places = new_stream(), c_uint64(), set()
        cuda.cuStreamWaitValue32_v2(stream, flag, 1, 0)
        for _ in range(100):
            cuda.cuMemAllocAsync(byref(pointer), c_size_t(2 << 20), stream)
            cuda.cuMemFreeAsync(pointer, stream)
            places.add(pointer.value)
        assert len(places) == 1

        threading.Timer(1, lambda: setattr(word, "value", 1)).start()
        for _ in range(20_000):
            cuda.cuStreamWriteValue32_v2(stream, flag, 2, 0)
        assert word.value == 2
        """)


def test_tracing():
    result = client("cuda.lib.cuModuleGetFunction(None, None, b'a\\nb')", env={"MICROCUDA_LOG": "trace"})
    lines = result.stderr.splitlines()
    assert "microcuda: cuInit(Flags=0) = CUDA_SUCCESS" in lines
    assert 'microcuda: cuModuleGetFunction(hfunc=0x0, hmod=0x0, name="a\\nb") = CUDA_ERROR_INVALID_VALUE' in lines


@pytest.mark.parametrize("threads", [1, 3])
def test_waiting_makes_progress(threads):
    client(
        """
        for call in ("cuLaunchCooperativeKernel", "cuLaunchKernel"):  # blocks that wait for later blocks
            word.value = 0
            start("meet", 64 * 96, grid=64, block=96, call=call)
            cuda.cuCtxSynchronize()
            assert word.value == 64 * 96

        waiter, other = new_stream(), new_stream()  # for another stream
        word.value = 0
        start("await", 5, grid=8, stream=waiter)
        start("add", 5, stream=other)
        cuda.cuStreamSynchronize(waiter)

        start("await", 100, grid=8, stream=waiter)  # for the host, which first waits for something else
        start("add", 1, stream=other)
        cuda.cuStreamSynchronize(other)
        assert cuda.lib.cuStreamQuery(waiter) == 600
        word.value = 100
        cuda.cuStreamSynchronize(waiter)

        time.sleep(0.1)  # a launch proceeds though nobody synchronises and the workers are asleep
        start("add", 1, grid=50)
        while word.value != 150:
            time.sleep(0.001)

        start("await", 1000, grid=100000, stream=waiter)  # the end of a context ends every wait
        cuda.cuStreamWaitValue32_v2(other, flag, 1000, 1)
        cuda.reset()
        """,
        env={"MICROCUDA_THREADS": threads},
    )


def test_a_million_blocks_each_run_once_and_then_the_workers_rest():
    client("""
        import re
        from pathlib import Path
        start("add", 1, grid=1_000_003)
        cuda.cuCtxSynchronize()
        assert word.value == 1_000_003
        workers = [task for task in Path("/proc/self/task").iterdir() if "microcuda" in (task / "comm").read_text()]
        activity = lambda: [re.findall("State.*|.*switches.*", (task / "status").read_text()) for task in workers]
        before = None
        while before != (before := activity()) or "running" in str(before):  # until none has stirred for a while
            time.sleep(0.2)
        assert workers
        """)


def test_a_deadlock_fails_the_launch():
    ptx = (
        PTX_HEADER
        + """.entry stuck() { .reg .b32 %t; .reg .pred %p; mov.u32 %t, %tid.x; setp.lt.u32 %p, %t, 32;
        @%p bar.sync 1, 64; @!%p bar.sync 2, 64; ret; }"""
    )
    result = client("cuda.run(sys.argv[1], 'stuck', block=64)", ptx, check=False)
    assert "kernel stuck is deadlocked" in result.stderr and "cuCtxSynchronize returned 719" in result.stderr


def test_running_off_a_large_allocation_faults():
    result = client("""
        cuda.cuMemAlloc_v2(byref(flag), c_size_t(3 << 20))
        flag.value += 4 << 20
        start("add", 1)
        print(cuda.lib.cuCtxSynchronize())
        """)
    assert result.stdout == "700\n"


def test_large_copies_and_fills_of_awkward_shapes(cuda):
    data = np.random.default_rng(1).integers(0, 256, 5_000_003, np.uint8)
    pointer = cuda.upload(data)
    at = lambda offset: c_uint64(pointer.value + offset)  # noqa: E731
    cuda.cuMemcpyDtoD_v2(at(1001), at(0), c_size_t(2_000_000))  # the two overlap
    data[1001:2_001_001] = data[:2_000_000].copy()
    cuda.cuMemsetD16_v2(at(2_100_002), 0x1234, c_size_t(300_001))
    data[2_100_002:2_700_004].view(np.uint16)[:] = 0x1234
    cuda.cuMemsetD2D32_v2(at(3_000_000), c_size_t(1000), 0x01020304, c_size_t(199), c_size_t(2000))
    data[3_000_000:5_000_000].view(np.uint32).reshape(2000, 250)[:, :199] = 0x01020304
    assert np.array_equal(cuda.download(pointer, np.empty_like(data)), data)


@pytest.mark.parametrize("size", [100, 70_000, 3_000_000])
@pytest.mark.parametrize(
    ("allocate", "free"), [("cuMemAlloc_v2", "cuMemFree_v2"), ("cuMemAllocAsync", "cuMemFreeAsync")]
)
def test_reused_memory_reads_as_zero(cuda, size, allocate, free):
    pointer = c_uint64()
    getattr(cuda, allocate)(byref(pointer), c_size_t(size), None)
    cuda.cuMemsetD8_v2(pointer, 255, c_size_t(size))
    cuda.cuCtxSynchronize()
    getattr(cuda, free)(pointer, None)
    getattr(cuda, allocate)(byref(pointer), c_size_t(size), None)
    assert pointer.value % 512 == 0 and not cuda.download(pointer, np.ones(size, np.uint8)).any()


def test_printf_conversions(cuda, capfd):
    ptx = (
        PTX_HEADER
        + """.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
        .entry show(.param .u64 format, .param .u64 values, .param .u64 out) { .reg .b64 %d<3>; .reg .b32 %count;
        ld.param.u64 %d0, [format]; ld.param.u64 %d1, [values]; ld.param.u64 %d2, [out];
        { .param .b64 f; .param .b64 v; .param .b32 c; st.param.b64 [f], %d0; st.param.b64 [v], %d1;
          call (c), vprintf, (f, v); ld.param.b32 %count, [c]; }
        st.global.u32 [%d2], %count; ret; }"""
    )
    text = lambda value: np.frombuffer(value + b"\0", np.uint8).copy()  # noqa: E731
    word = cuda.upload(text(b"word")).value
    values = np.array(
        [(-5, 2.5, 255, 1 << 40, 6, word, 0, 65, 65537)], np.dtype("i4,f8,u4,u8,i4,u8,u8,i4,i4", align=True)
    )
    count = np.zeros(1, np.int32)
    cuda.run(ptx, "show", text(b"%d %6.2f %#x %llu [%-*s] %s %c %hd 100%% %n %"), values, count, block=1)
    assert capfd.readouterr().out == "-5   2.50 0xff 1099511627776 [word  ] (null) A 1 100% %n %"
    assert count[0] == 9


def test_the_device_heap_fills_and_empties(cuda):
    ptx = (
        PTX_HEADER
        + """.extern .func (.param .b64 address) malloc(.param .b64 size); .extern .func free(.param .b64 address);
        .entry swap(.param .u64 slots, .param .u64 size) { .reg .b64 %slot, %d; .reg .b32 %t;
        ld.param.u64 %slot, [slots]; mov.u32 %t, %tid.x; mad.wide.u32 %slot, %t, 8, %slot; ld.global.u64 %d, [%slot];
        { .param .b64 a; st.param.b64 [a], %d; call free, (a); }
        ld.param.u64 %d, [size];
        { .param .b64 s; .param .b64 a; st.param.b64 [s], %d; call (a), malloc, (s); ld.param.b64 %d, [a]; }
        st.global.u64 [%slot], %d; ret; }"""
    )
    slots = np.zeros(32, np.uint64)
    cuda.run(ptx, "swap", slots, np.uint64(1 << 20))
    assert len(set(slots) - {0}) == 8  # the heap holds 8 MiB
    cuda.run(ptx, "swap", slots, np.uint64(0))
    cuda.run(ptx, "swap", slots, np.uint64(8 << 20))
    assert np.count_nonzero(slots) == 1

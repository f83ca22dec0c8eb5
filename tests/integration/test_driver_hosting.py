"""The driver is found and loaded in every usual way, and behaves as a guest in its host's process."""

import ctypes
import os
import re
import signal
import sys

import pytest
from harness import BUILD, LIBRARY, ROOT, cuda_root, microcuda, python, run

KERNELS = ROOT / "tests" / "hosts" / "kernels.ptx"
RUN_A_KERNEL = f"""
import numpy as np
from harness import Driver
total = np.zeros(1, np.uint32)
Driver().run(open({str(KERNELS)!r}).read(), "add", total, np.uint32(2))
assert total[0] == 64
"""


def scenario(name, **options):
    return run(BUILD / "tests" / "host-scenarios", name, timeout=120, **options)


def exported():
    return set(run("nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARY).stdout.split())


def test_exports_every_declared_name_and_nothing_else():
    headers = "cuda.h cudaGL.h cudaEGL.h cudaVDPAU.h cudaProfiler.h".split()
    text = "".join((cuda_root() / "include" / header).read_text(errors="replace") for header in headers)
    declared = set(re.findall(r"CUresult\s+CUDAAPI\s+(cu\w+)", text))
    declared |= {name + "_" + form.lower() for form, name in re.findall(r"__CUDA_API_(PT\w\w)\((cu\w+)\)", text)}
    vendors = set((ROOT / "tests" / "conformance" / "api" / "exports.txt").read_text().split())
    assert len(declared & vendors) > 600
    assert declared & vendors <= exported()
    assert [name for name in exported() if not re.fullmatch(r"cu[A-Z]\w+", name)] == []


def test_needs_only_the_system_runtime_to_load():
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "--dynamic", LIBRARY).stdout)
    assert needed and all(name.startswith(("libc.", "libm.", "libstdc++.", "libgcc_s.", "ld-linux")) for name in needed)


@pytest.mark.parametrize(
    ("name", "version", "flags", "symbol"),
    [
        ("cuCtxCreate", 11030, 0, "cuCtxCreate_v2"),
        ("cuCtxCreate", 12090, 0, "cuCtxCreate_v4"),
        ("cuCtxGetDevice", 2000, 0, "cuCtxGetDevice"),
        ("cuCtxGetDevice", 13000, 0, "cuCtxGetDevice_v2"),
        ("cuLaunchKernel", 13000, 2, "cuLaunchKernel_ptsz"),
        ("cuGLGetDevices", 13000, 0, "cuGLGetDevices_v2"),
    ],
)
def test_lookup_goes_by_version_and_flag(name, version, flags, symbol):
    library, found = ctypes.CDLL(str(LIBRARY)), ctypes.c_void_p()
    assert library.cuGetProcAddress_v2(name.encode(), ctypes.byref(found), version, ctypes.c_uint64(flags), None) == 0
    assert found.value == ctypes.cast(getattr(library, symbol), ctypes.c_void_p).value


def test_either_name_is_one_instance_that_survives_dlclose():
    python(
        """
        import _ctypes, ctypes, os
        count = ctypes.c_int()
        first = ctypes.CDLL("libcuda.so", os.RTLD_NOW)
        assert first.cuDeviceGetCount(ctypes.byref(count)) == 3 and first.cuInit(0) == 0
        _ctypes.dlclose(first._handle)
        assert ctypes.CDLL("libcuda.so.1", os.RTLD_NOW).cuDeviceGetCount(ctypes.byref(count)) == 0
        """,
        env={"LD_LIBRARY_PATH": LIBRARY.parent},
    )


def test_preloading_beats_an_rpath(tmp_path):
    (tmp_path / "other.c").write_text("int cuInit(unsigned flags) { return 34; }")
    (tmp_path / "main.c").write_text("int cuInit(unsigned); int main(void) { return cuInit(0); }")
    run("clang-22", "-shared", "other.c", "-o", "libcuda.so.1", "-Wl,-soname,libcuda.so.1", cwd=tmp_path)
    run("clang-22", "main.c", "libcuda.so.1", f"-Wl,--disable-new-dtags,-rpath,{tmp_path}", cwd=tmp_path)
    assert run(tmp_path / "a.out", check=False).returncode == 34
    microcuda("run", "--", tmp_path / "a.out")


@pytest.mark.parametrize("ours_first", [False, True])
def test_beside_another_user_of_llvm(ours_first, tmp_path):
    other = """
import ctypes, os
llvm = ctypes.CDLL("libLLVM.so.22.1", os.RTLD_GLOBAL)
llvm.LLVMParseCommandLineOptions(2, (ctypes.c_char_p * 2)(b"host", b"-inline-threshold=5"), None)
"""
    python(RUN_A_KERNEL + other if ours_first else other + RUN_A_KERNEL, env={"MICROCUDA_CACHE_DIR": tmp_path})


def test_the_host_handles_its_own_faults_and_no_others():
    assert "kernel add accessed the illegal address 0x0" in scenario("own-faults").stderr


def test_the_host_dies_of_its_own_fault_as_it_would_without_us():
    result = scenario("crash", check=False)
    assert (result.returncode, result.stderr) == (-signal.SIGSEGV, "")


def test_calls_before_and_after_main():
    assert scenario("destructors", env={"ALLOCATE_BEFORE_MAIN": 1}).stdout.split() == ["destroyed"] * 2 + ["freed"]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", ["fork", "pending", "small-stack"])
def test_awkward_hosts(name, threads):
    assert scenario(name, env={"MICROCUDA_THREADS": threads}).stderr == ""


@pytest.mark.parametrize("threads", [1, 4])
def test_many_threads_at_once(threads):
    assert run(BUILD / "tests" / "host-stress", 6, 60, env={"MICROCUDA_THREADS": threads}).stderr == ""


@pytest.mark.full
def test_many_threads_under_thread_sanitizer(tmp_path):
    run("cmake", "--build", BUILD, "--target", "host-stress-tsan", timeout=3600)
    microcuda("pack", "build", KERNELS, "-o", tmp_path / "pack", "--target", "host")
    for threads in (1, 4):
        settings = {"MICROCUDA_PACK": tmp_path / "pack", "MICROCUDA_THREADS": threads}
        assert run(BUILD / "tests" / "host-stress-tsan", 8, 150, env=settings).stderr == ""


def test_the_coverage_page_is_current(tmp_path):
    generator = ROOT / "libcuda" / "generate_entry_points.py"
    run(sys.executable, generator, "coverage", cuda_root() / "include", tmp_path / "page.md")
    current = (tmp_path / "page.md").read_text()
    assert (ROOT / "docs" / "api-coverage.md").read_text() == current, "run `ninja -C build api-coverage`"


WORKERS = f"""
import os, pathlib, sys, threading
os.sched_setaffinity(0, eval(sys.argv[1]))

def launch_from_one_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    exec({RUN_A_KERNEL!r})

thread = threading.Thread(target=launch_from_one_core)
thread.start(), thread.join()
tasks = [task for task in pathlib.Path("/proc/self/task").iterdir() if task.name != str(thread.native_id)]
workers = [int(task.name) for task in tasks if (task / "comm").read_text() == "microcuda-work\\n"]
while any(os.sched_getaffinity(worker) != os.sched_getaffinity(0) for worker in workers):
    os.sched_yield()  # a worker may not have run yet
print(len(workers))
"""


@pytest.mark.parametrize("cores", [1, 2])
def test_workers_take_the_affinity_of_the_process_and_not_of_the_launching_thread(cores):
    usable = int(re.search(r"^usable +(\d+)", microcuda("info").stdout, re.MULTILINE)[1])
    mask = sorted(os.sched_getaffinity(0))[:cores]
    assert int(python(WORKERS, mask, env={"MICROCUDA_THREADS": ""}, timeout=120).stdout) == min(len(mask), usable)

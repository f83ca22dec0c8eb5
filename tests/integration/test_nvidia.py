"""The NVIDIA back end, against a stand-in for the vendor's library that prints what reaches it."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, LIBRARY, PTX_HEADER, ROOT, cuda_root, microcuda, python, run
from packing import INVALID_IMAGE, NO_BINARY, NOT_SUPPORTED, build, client, contents, entry, inspect, write_ptx

VENDOR = BUILD / "tests/vendor/libcuda.so.1"
NO_DEVICE = 100

PRELUDE = """
import sys
from ctypes import *
from harness import CudaError, Driver
paths = [name.encode() for name in sys.argv[1:]]
images = [open(path, "rb").read() for path in paths]
handle, none = c_void_p(), (None, None, 0, None, None, 0)
def find(name, version=13000):
    function = c_void_p()
    cuda.cuGetProcAddress_v2(name, byref(function), version, c_uint64(0), None)
    return function.value
def found(name):
    def call(*arguments):
        if code := CFUNCTYPE(c_int)(find(name))(*arguments):
            raise CudaError(name, code)
    return call
def link(add):
    state, image = c_void_p(), c_void_p()
    cuda.cuLinkCreate_v2(0, None, None, byref(state))
    for index in range(len(paths)):
        add(state, index)
    cuda.cuLinkComplete(state, byref(image), byref(c_size_t()))
    cuda.cuModuleLoadData(byref(handle), image)
    cuda.cuLinkDestroy(state)
def launch(how="cuLaunchKernel", functions=[]):
    pointer = c_uint64(42)
    arguments = (c_void_p * 1)(addressof(pointer))
    functions[:] = functions or [cuda.function(cuda.load(images[0]), "fill")]
    getattr(cuda, how)(functions[0], 1, 1, 1, 32, 1, 1, 0, None, arguments, None)
try:
    cuda = Driver()
    {}
except CudaError as error:
    print("error", error.code)
"""
LOADS = {
    "data": "cuda.load(images[0])",
    "options": "cuda.cuModuleLoadDataEx(byref(handle), images[0], 0, None, None)",
    "fatbin": "cuda.cuModuleLoadFatBinary(byref(handle), images[0])",
    "file": "cuda.cuModuleLoad(byref(handle), paths[0])",
    "library": "cuda.cuLibraryLoadData(byref(handle), images[0], *none)",
    "library-file": "cuda.cuLibraryLoadFromFile(byref(handle), paths[0], *none)",
    "looked-up": "found(b'cuModuleLoadData')(byref(handle), images[0])",
    "link-file": "link(lambda state, i: cuda.cuLinkAddFile_v2(state, 1, paths[i], 0, None, None))",
    "link": "link(lambda s, i: cuda.cuLinkAddData_v2(s, 1, images[i], c_size_t(len(images[i])), None, 0, None, None))",
}


def environment(sm=90, **settings):
    settings = {"backend": "nvidia", "vendor_library": VENDOR} | settings
    return {f"MICROCUDA_{name.upper()}": value for name, value in settings.items()} | {"STAND_IN_SM": sm}


def on_gpu(statement, *files, env=None, **settings):
    """The lines that the vendor and the client print, and those that we print."""
    result = python(PRELUDE.format(statement), *files, env=environment(**settings) | (env or {}))
    return result.stdout.splitlines(), result.stderr.splitlines()


def assert_refused(outcome, code, word):
    printed, log = outcome
    assert printed == [f"error {code}"] and len(log) == 1 and word in log[0], outcome


@pytest.fixture(scope="module")
def ptx(tmp_path_factory):
    return write_ptx(tmp_path_factory.mktemp("gpu") / "fill.ptx")


@pytest.fixture(scope="module")
def pack(ptx):
    build(ptx.parent / "pack", ptx, "--target", "sm_90", "--target", "compute_89")
    return ptx.parent / "pack"


@pytest.fixture(scope="module")
def cubin(tmp_path_factory):
    output, source = tmp_path_factory.mktemp("native") / "fill.cubin", ROOT / "tests/gpu/fill.cu"
    run(cuda_root() / "bin/nvcc", "-cubin", "-arch=sm_90", "-std=c++20", "-I", ROOT / "include", source, "-o", output)
    return output


def test_calls_pass_through_and_are_traced(ptx):
    printed, log = on_gpu("launch()", ptx, log="trace")
    assert printed == ["load ptx", "launch fill 1x32"]
    assert any("cuLaunchKernel(" in line and "blockDimX=32" in line for line in log)


def test_export_tables_are_the_vendors():
    assert on_gpu("cuda.cuGetExportTable(byref(handle), bytes(16)); print(string_at(handle).decode())") == (
        ["the stand-in's table"],
        [],
    )


def test_a_function_that_the_vendor_lacks():
    assert_refused(on_gpu("cuda.cuCtxSynchronize()"), NOT_SUPPORTED, "cuCtxSynchronize")


def test_the_search_passes_over_every_copy_of_ours(ptx, tmp_path):
    shutil.copy(LIBRARY, tmp_path)
    env = {"LD_PRELOAD": LIBRARY, "LD_LIBRARY_PATH": f"{LIBRARY.parent}:{tmp_path}:{VENDOR.parent}"}
    assert on_gpu(LOADS["data"], ptx, vendor_library="", env=env) == (["load ptx"], [])


@pytest.mark.parametrize(
    "settings, word",
    [
        ({"vendor_library": LIBRARY}, "MicroCUDA itself"),
        ({"vendor_library": ROOT / "absent.so"}, "absent.so"),
        ({"vendor_library": Path(__file__)}, "MICROCUDA_VENDOR_LIBRARY"),
        ({"sm": 0}, "no usable GPU"),
        ({"backend": "amd"}, "names no back end"),
    ],
)
def test_no_gpu(settings, word):
    assert_refused(on_gpu("pass", **settings), NO_DEVICE, word)
    assert microcuda("info", env=environment(**settings), check=False).returncode == 1


@pytest.mark.parametrize("way", LOADS)
def test_every_way_of_loading_goes_through_the_pack(way, ptx, pack, tmp_path):
    assert on_gpu(LOADS[way], ptx, pack=pack) == (["load cubin sm_90"], [])
    assert_refused(
        on_gpu(LOADS[way], write_ptx(tmp_path / "other.ptx", 7), pack=pack), INVALID_IMAGE, "not in the pack"
    )


def test_a_newer_way_of_loading_is_withheld(pack):
    assert on_gpu("print(bool(find(b'cuNewer')))", pack=pack) == (["True"], [])
    assert_refused(on_gpu("find(b'cuModuleLoadNewer')", pack=pack), NOT_SUPPORTED, "bypass")


def test_the_device_decides_the_target(ptx, pack):
    assert on_gpu(LOADS["file"], ptx, pack=pack, sm=120) == (["load ptx"], [])
    assert_refused(on_gpu(LOADS["file"], ptx, pack=pack, sm=86), NO_BINARY, "--target sm_86")


def test_a_changed_byte_is_refused(ptx, pack, tmp_path):
    [code] = shutil.copytree(pack, tmp_path / "pack").glob("modules/*.sm_90.co")
    code.write_bytes(b"\0" + code.read_bytes()[1:])
    assert_refused(on_gpu(LOADS["data"], ptx, pack=tmp_path / "pack"), INVALID_IMAGE, code.name)


def test_auto(ptx, pack):
    assert on_gpu(LOADS["data"], ptx, pack=pack, backend="auto") == (["load cubin sm_90"], [])
    for sm, backend, reason in [(90, "nvidia", "Stand-in"), (86, "cpu", "sm_86"), (0, "cpu", "no usable GPU")]:
        env = environment(sm, pack=pack, backend="auto")
        rows = dict(line.split(maxsplit=1) for line in microcuda("info", env=env).stdout.splitlines())
        assert rows["backend"] == backend and reason in rows["reason"]
        if backend == "cpu":
            client(ptx, env=env).assert_filled()


def test_a_recorded_link_is_sealed_in_parts(ptx, tmp_path):
    (other := tmp_path / "other.ptx").write_text(PTX_HEADER + entry("other"))
    assert on_gpu(LOADS["link"], ptx, other, record=tmp_path / "log") == (["link ptx"] * 2 + ["load other"], [])
    build(tmp_path / "pack", tmp_path / "log", target="sm_90")
    assert on_gpu(LOADS["link"], ptx, other, pack=tmp_path / "pack") == (["link cubin sm_90"] * 2 + ["load other"], [])


def test_a_recording_from_the_gpu_serves_the_cpu(ptx, tmp_path):
    on_gpu("launch()", ptx, record=tmp_path / "log")
    build(tmp_path / "pack", tmp_path / "log", "--only-launched")
    client(ptx, pack=tmp_path / "pack").assert_filled()


def test_builds_repeat_and_verify(ptx, pack, tmp_path):
    build(tmp_path, ptx, "--target", "compute_89", "--target", "sm_90")
    assert contents(tmp_path) == contents(pack)
    assert {"sm_90", "compute_89"} < set(inspect(pack)["targets"])
    microcuda("pack", "verify", pack)


@pytest.mark.parametrize("target, word", [("sm_80", "too new"), ("sm_999", "ptxas"), ("sm_", "no target")])
def test_bad_targets(ptx, tmp_path, target, word):
    result = build(tmp_path, ptx, target=target, check=False)
    assert result.returncode != 0 and word in result.stderr


PREPARE = ["allocate 4", "launch makeBase 1x1"]
STEPS = ["launch fillFromBase 4x8", "launch twice 1x32", "launch increment 1x32"]


def test_overrides(ptx, cubin, tmp_path):
    expected = ["load cubin sm_90", *PREPARE, *STEPS]
    assert on_gpu("launch()", ptx, native_dir=cubin.parent) == (["load ptx", *expected], [])
    build(tmp_path, ptx, "--native", cubin, target="sm_90")
    assert on_gpu("launch()", ptx, pack=tmp_path) == (["load cubin sm_90", *expected], [])


@pytest.mark.parametrize(
    "call, touches_key",  # which is the bytes 42 to 45
    [
        ("cuMemcpyHtoD_v2(c_uint64(45), b'x', c_size_t(1))", True),
        ("cuMemcpyHtoD_v2(c_uint64(46), b'x', c_size_t(1))", False),
        ("cuMemsetD16Async(c_uint64(2), 0, c_size_t(21), None)", True),
        ("cuMemsetD16Async(c_uint64(2), 0, c_size_t(20), None)", False),
        ("cuMemsetD2D8_v2(c_uint64(2), c_size_t(40), 0, c_size_t(1), c_size_t(2))", True),
        ("cuMemFree_v2(c_uint64(32))", True),
        ("cuMemFree_v2(c_uint64(512))", False),
        ("cuDevicePrimaryCtxReset_v2(0)", True),
    ],
)
def test_a_prepared_result_lasts_until_its_key_changes(ptx, cubin, call, touches_key):
    printed, log = on_gpu(f"launch(); cuda.{call}; launch()", ptx, native_dir=cubin.parent)
    assert (printed[2:], log) == ([*PREPARE, *STEPS, *(["free", *PREPARE] if touches_key else []), *STEPS], [])


def test_only_the_main_step_is_cooperative(ptx, cubin):
    printed, _ = on_gpu("launch('cuLaunchCooperativeKernel')", ptx, native_dir=cubin.parent)
    assert printed[2:] == [*PREPARE, STEPS[0] + " with attributes", *STEPS[1:]]


@pytest.mark.parametrize("length, sm, word", [(None, 120, "is for sm_90"), (100, 90, "not a whole cubin")])
def test_a_loose_override_that_does_not_fit(ptx, cubin, tmp_path, length, sm, word):
    (tmp_path / cubin.name).write_bytes(cubin.read_bytes()[:length])
    printed, [line] = on_gpu("launch()", ptx, native_dir=tmp_path, sm=sm)
    assert printed == ["load ptx", "launch fill 1x32"] and word in line


@pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="needs an NVIDIA GPU")
def test_on_hardware(tmp_path):
    capability = run("nvidia-smi", "--id=0", "--query-gpu=compute_cap", "--format=csv,noheader").stdout
    run(ROOT / "scripts/test-gpu", "--prepare", tmp_path, "sm_" + capability.strip().replace(".", ""), timeout=3600)
    run(ROOT / "scripts/test-gpu", tmp_path, timeout=3600)


def test_a_snapshot_is_taken_through_the_vendor(ptx, tmp_path):
    program = [sys.executable, "-c", PRELUDE.format("launch()"), ptx]
    settings = environment() | {"PYTHONPATH": Path(__file__).parent}
    result = microcuda("snapshot", "--kernel", "fill", "-o", tmp_path / "taken", "--", *program, env=settings)
    assert result.stdout.splitlines() == ["load ptx", "launch fill 1x32"]
    launch = json.loads((tmp_path / "taken/launch-0/launch.json").read_text())
    assert (launch["milliseconds"], launch["values"][0]["offset"]) == (2, 2)
    assert np.load(tmp_path / "taken/launch-0/allocation-0.npy").tolist() == list(range(40, 56))

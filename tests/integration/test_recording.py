"""Recording a program's images and block shapes, and sealing it from that."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import LIBRARY, PTX_HEADER, ROOT, microcuda, python
from packing import NOT_SUPPORTED, build, client, entry, filled, inspect, write_ptx

LINKING_PROGRAM = """
    import ctypes, sys
    import numpy as np
    from harness import PTX_HEADER, Driver
    from packing import entry

    cuda = Driver()
    kernel = entry(offset="%r4").replace("add.u32", "ld.global.u32 %r4, [base]; add.u32")
    user = PTX_HEADER + ".extern .global .u32 base;" + kernel
    state, image, size = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t()
    cuda.cuLinkCreate_v2(0, None, None, ctypes.byref(state))
    for text in (user, PTX_HEADER + ".visible .global .u32 base = 40;"):
        cuda.cuLinkAddData_v2(state, 1, text.encode(), ctypes.c_size_t(len(text) + 1), b"input", 0, None, None)
    cuda.cuLinkComplete(state, ctypes.byref(image), ctypes.byref(size))
    saved = ctypes.string_at(image, size.value)
    open(sys.argv[1], "wb").write(saved)
    out = np.zeros(32, np.uint32)
    cuda.run(saved, "fill", out)
    print(out[2])
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shapes(pack):
    return {kernel["name"]: kernel["block_shapes"] for m in inspect(pack)["modules"] for kernel in m["kernels"]}


def test_several_processes_record_at_once(tmp_path):
    files = [write_ptx(tmp_path / f"{index % 2}.ptx", index % 2) for index in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda index: client(files[index], record="recording", blocks=[(index + 1, 2)]), range(6)))
    build("pack", "recording")
    exact = sorted(module["kernels"][0]["block_shapes"][:3] for module in inspect("pack")["modules"])
    assert exact == [["1,2,1", "3,2,1", "5,2,1"], ["2,2,1", "4,2,1", "6,2,1"]]
    assert client(files[1], pack="pack", blocks=[(4, 2), (9, 3)]).outputs == [filled(1, 8), filled(1, 27)]


def test_kernels_that_never_ran(tmp_path):
    (tmp_path / "two.ptx").write_text(PTX_HEADER + entry() + entry("idle", 7))
    client("two.ptx", record="recording")
    build("pack", "recording")
    assert len(shapes("pack")["idle"]) == 1
    assert client("two.ptx", pack="pack", kernel="idle", blocks=[(3, 5)]).outputs == [filled(7, 15)]

    build("pack", "recording", "--only-launched")
    client("two.ptx", pack="pack").assert_filled()
    outcome = client("two.ptx", pack="pack", kernel="idle")
    assert outcome.code == NOT_SUPPORTED and "--only-launched" in outcome.log


def test_links_are_made_ahead_of_time():
    assert python(LINKING_PROGRAM, "linked.cubin", env={"MICROCUDA_RECORD": "recording"}).stdout == "42\n"
    for source in ("recording", "linked.cubin"):
        build("pack", source)
        assert python(LINKING_PROGRAM, "again.cubin", env={"MICROCUDA_PACK": "pack"}).stdout == "42\n"


def test_an_image_that_did_not_load_does_not_stop_the_build(tmp_path):
    (tmp_path / "bad.ptx").write_text(PTX_HEADER + "nonsense")
    for image in ("bad.ptx", write_ptx(tmp_path / "good.ptx")):
        client(image, record="recording")
    assert "warning: left out" in build("pack", "recording").stderr
    client("good.ptx", pack="pack").assert_filled()


def test_a_damaged_recording_is_refused(tmp_path):
    client(write_ptx(tmp_path / "fill.ptx"), record="recording")
    image = next((tmp_path / "recording").glob("*.ptx"))
    image.write_text(image.read_text().replace("100", "101"))
    assert f"{image.name} is damaged" in build("pack", "recording", check=False).stderr


def test_a_recording_that_cannot_be_written_is_reported(tmp_path):
    outcome = client(write_ptx(tmp_path / "fill.ptx"), record="fill.ptx/recording")
    outcome.assert_filled()
    assert "the recording is incomplete" in outcome.log


def record_and_seal(*command):
    """Run `command` recorded, then from the signed pack of that recording. Return both outputs."""
    compiled = microcuda("run", "--record", "recording", "--", *command)
    build("pack", "recording", "--only-launched")
    microcuda("pack", "keygen")
    microcuda("pack", "sign", "pack", "--key", "microcuda.key")
    # With a key set, nothing runs but the pack's code.
    sealed = microcuda("run", "--pack", "pack", "--", *command, env={"MICROCUDA_PUBLIC_KEY": "microcuda.pub"})
    return compiled.stdout, sealed.stdout


def test_ffmpeg_is_sealed_with_the_same_frames():
    graph = (
        "testsrc2=s=320x240:d=0.2,format=yuv420p,hwupload_cuda,yadif_cuda,scale_cuda=200:100,hwdownload,format=yuv420p"
    )
    compiled, sealed = record_and_seal(
        "ffmpeg", "-v", "error", "-nostdin", "-filter_complex", graph, "-f", "framemd5", "-"
    )
    assert compiled == sealed and len([line for line in sealed.splitlines() if line.startswith("0,")]) == 5


@pytest.mark.full
def test_every_ffmpeg_filter_is_sealed():
    compiled, sealed = record_and_seal(sys.executable, ROOT / "tests/conformance/ffmpeg/run.py", "--lib", LIBRARY)
    assert compiled == sealed


@pytest.mark.full
def test_the_benchmark_is_sealed(tmp_path):
    record_and_seal(sys.executable, ROOT / "bench/run.py", "--cuda", LIBRARY, "--rounds", 1, "--json", "report.json")
    kernels = json.loads((tmp_path / "report.json").read_text())["kernels"]
    assert len(kernels) >= 14 and not any(kernel["results"]["cuda"]["error"] for kernel in kernels.values())

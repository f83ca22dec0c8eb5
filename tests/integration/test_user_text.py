"""Files as people save them work the same, and the names in a module stay text."""

import ctypes
import json
import os

import numpy as np
import pytest
from harness import PTX_HEADER, microcuda
from packing import INVALID_IMAGE, build, client, entry, filled, inspect

TEXT = f"// größe ✓\n{PTX_HEADER}{entry()}"
SAVED = {
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "CR": TEXT.replace("\n", "\r").encode(),
    "tabs": TEXT.replace(" ", "\t").encode(),
    "trailing blanks": TEXT.replace("\n", " \t\n").encode(),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "Latin-1": TEXT.encode("latin-1", "replace"),
    "no final newline": TEXT.encode() + b"// the end",
}
AWKWARD = "é $(touch a) `touch b`; 'c' \"d\" \\ {} %s"


@pytest.mark.parametrize("form", SAVED)
def test_ptx_as_it_is_saved(cuda, form):
    cuda.run(SAVED[form], "fill", out := np.zeros(32, np.uint32))
    assert out.tolist() == filled()


def test_utf_16_is_named(tmp_path):
    (tmp_path / "fill.ptx").write_bytes(TEXT.encode("utf-16"))
    client(tmp_path / "fill.ptx").assert_refused(INVALID_IMAGE, "UTF-16")
    assert "save it as UTF-8" in build(tmp_path / "pack", tmp_path / "fill.ptx", check=False).stderr


def test_a_profile_as_it_is_typed(tmp_path):
    (tmp_path / "fill.ptx").write_text(TEXT)
    (tmp_path / "clean").write_text("api-withhold cuGraph*\napi-code unknown-name 500\n")
    (tmp_path / "typed").write_bytes(b"  # r\xe8gles\r\tapi-withhold\tcuGraph* \r \rapi-code   unknown-name \t 500\t")
    for name in ("clean", "typed"):
        build(f"{name}.pack", "fill.ptx", "--profile", name, cwd=tmp_path)
    assert inspect(tmp_path / "typed.pack")["profile"] == inspect(tmp_path / "clean.pack")["profile"] != []


@pytest.mark.parametrize("name", [AWKWARD, "-two\nlines\x1b[2J", os.fsdecode(b"latin-\xe9")], ids=ascii)
def test_any_name_serves_for_files_and_folders(name, tmp_path):
    folder = tmp_path / name
    folder.mkdir()
    ptx = folder / f"{name}.ptx"
    ptx.write_text(TEXT)
    client(ptx, cache_dir=folder / "cache", record=folder / "recording").assert_filled()
    build(folder / "pack", ptx, folder / "recording", cwd=tmp_path, errors="replace")
    client(ptx, pack=folder / "pack").assert_filled()
    report = microcuda("pack", "inspect", folder / "pack", errors="replace").stdout
    assert "\x1b" not in report and inspect(folder / "pack")
    assert os.listdir(tmp_path) == [name]


def test_names_in_a_module_become_no_path(tmp_path):
    kernels = ["$HOME$IFS", "%s", "k" * 5000, "memcpy", "_init"]
    text = PTX_HEADER + '.file 1 "../../escaped; touch a"\n' + "".join(map(entry, kernels))
    (tmp_path / "k.ptx").write_text(text.replace("    mov.u32 %r1", ".loc 1 1 1\nmov.u32 %r1"))
    folders = {"cache_dir": tmp_path / "cache", "record": tmp_path / "recording", "native_dir": tmp_path}
    for kernel in kernels:
        client(tmp_path / "k.ptx", kernel=kernel, **folders).assert_filled()
    build("pack", "recording", cwd=tmp_path)
    for kernel in kernels:
        client(tmp_path / "k.ptx", kernel=kernel, pack=tmp_path / "pack").assert_filled()
    assert all(json.dumps(kernel) in json.dumps(inspect(tmp_path / "pack")) for kernel in kernels)
    assert sorted(os.listdir(tmp_path)) == ["cache", "k.ptx", "pack", "recording"]
    assert not [path for path in tmp_path.rglob("*") if any(kernel in path.name for kernel in kernels)]


@pytest.mark.parametrize("name", ["../k", "/k", 'k"', "k\\n", "k;k", "k.so", "k|k", "é"])
def test_no_kernel_has_a_name_that_would_need_escaping(cuda, name):
    assert cuda.lib.cuModuleLoadData(ctypes.byref(ctypes.c_void_p()), (PTX_HEADER + entry(name)).encode()) == 218


def test_a_kernels_name_is_a_label_in_dot(cuda, tmp_path):
    function = cuda.function(cuda.load(PTX_HEADER + ".entry %s$1() {}"), "%s$1")
    graph, stream = ctypes.c_void_p(), ctypes.c_void_p()
    cuda.cuStreamCreate(ctypes.byref(stream), 0)
    cuda.cuStreamBeginCapture_v2(stream, 0)
    cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, None, None)
    cuda.cuStreamEndCapture(stream, ctypes.byref(graph))
    cuda.cuGraphDebugDotPrint(graph, bytes(tmp_path / AWKWARD), 0)
    cuda.cuGraphDestroy(graph)
    assert 'label="0\\n%s$1"]' in (tmp_path / AWKWARD).read_text()

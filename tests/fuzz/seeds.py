"""The fuzzers' first inputs, made from the other tests' files. Each function is named after its fuzzer."""

import ctypes
import ctypes.util
import functools
import json
import re
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
STORED = TESTS / "integration/format-1"
SEPARATOR = b"\f"


def made_by(*command, stdin=b""):
    """The file that `command` writes as `out`, given `stdin` as `in.o`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.o").write_bytes(stdin)
        subprocess.run(command, cwd=folder, check=True)
        return Path(folder, "out").read_bytes()


@functools.cache
def nvcc(toolkit, *options):
    return made_by(toolkit / "bin/nvcc", "-arch=compute_89", *options, STORED / "kernels.ptx", "-o", "out")


def host_object(section, contents):
    return made_by(
        "objcopy", "-Ibinary", "-Oelf64-little", f"--rename-section=.data={section}", "in.o", "out", stdin=contents
    )


def ptx(_):
    sys.path.insert(0, str(TESTS / "conformance/isa"))
    # One case for each opcode and first modifier; mutation finds the others.
    cases = runpy.run_path(str(TESTS / "conformance/isa/cases.py"))["CASES"]
    texts = [case.ptx().encode() for case in {tuple(case.name.split(".")[:2]): case for case in cases}.values()]
    texts += [file.read_bytes() for file in sorted(TESTS.rglob("*.ptx"))]
    return [text for text in texts if len(text) < 4000]


def ptx_words():
    """The opcodes, modifiers, directives and special registers that the front end's sources spell."""
    text = "".join(file.read_text() for file in (TESTS.parent / "ptx-frontend").rglob("*.cpp"))
    strings = " ".join(re.findall(r'(?<!include )"(.*?)"', text))
    return sorted({*re.findall(r"[.%][a-z][\w:]*", strings), *re.findall(r'\{"(\w+)[.{ ]', text)})


def fatbin(toolkit):
    modes = [nvcc(toolkit, "-fatbin", f"--compress-mode={mode}") for mode in ("none", "speed", "size")]
    return [*modes, nvcc(toolkit, "-fatbin", "-code=sm_89", "-lineinfo", "-Xfatbin=-compress-all")]


def cubin(toolkit):
    cubins = [nvcc(toolkit, "-cubin", "-code=sm_89"), nvcc(toolkit, "-cubin", "-code=sm_89", "-lineinfo")]
    containers = [host_object(".microcuda.input", image) for image in (fatbin(toolkit)[2], b".version 8.7")]
    machine = slice(18, 20)
    return cubins + [file[: machine.start] + cubins[0][machine] + file[machine.stop :] for file in containers]


def executable(toolkit):
    objects = [host_object(name, fatbin(toolkit)[2] * 2) for name in (".nv_fatbin", "__nv_relfatbin")]
    return [*objects, made_by("ar", "rcD", "out", "in.o", stdin=objects[0])]


def manifest(_):
    text = (STORED / "pack/microcuda-pack.txt").read_bytes()
    body = text[: text.rindex(b"checksum")]
    profile = b"switch-pattern A*\napi-ceiling 12080\napi-withhold cuA*\napi-unsupported cuB\napi-code unknown-name 1\n"
    gpu = body.replace(b"x86-64-v2 ", b"sm_90 ").replace(b"switches ", b"switches A=1,B=")
    return [text, body, profile, gpu + profile, (STORED / "pack/microcuda-pack.txt.minisig").read_bytes()]


def code_object(_):
    zstd = ctypes.CDLL(ctypes.util.find_library("zstd"))
    file = min((STORED / "pack/modules").iterdir()).read_bytes()
    buffer = ctypes.create_string_buffer(1 << 20)
    zstd.ZSTD_decompress(buffer, ctypes.c_size_t(len(buffer)), file, ctypes.c_size_t(len(file)))
    return [buffer.raw[: buffer.raw.index(b"\x7fELF") + 4]]


def recording(toolkit):
    marker, launch = (next((STORED / "recording").glob(name)).read_bytes() for name in ("*.txt", "*.launch"))
    images = (b".version 8.7", fatbin(toolkit)[2], cubin(toolkit)[3])
    return [SEPARATOR.join([marker, launch, launch, image]) for image in images]


def snapshot(_):
    folder = TESTS / "integration/snapshot-format-1"
    names = ["launch.json", "allocation-0.npy", "argument-1.npy", "argument-2.npy"]
    files = [(folder / "index.json").read_bytes(), *((folder / "launch-0" / name).read_bytes() for name in names)]
    pointer = {"at": 0, "allocation": 0, "offset": 0, "size": 4}
    raw = json.loads(files[1]) | {"values": None, "arguments": [{"bytes": [1, 2], "pointers": [pointer]}]}
    return [SEPARATOR.join([*files, *files, json.dumps(raw).encode()])]

"""What users stored with the first release opens in this one. See format-1/README.md."""

import platform
from pathlib import Path

from harness import microcuda, python
from packing import build, client, inspect

STORED = Path(__file__).with_name("format-1")

PROGRAM = """
    import ctypes, struct, sys
    import numpy as np
    from harness import Driver

    cuda = Driver()
    module = cuda.load(open(sys.argv[1], "rb").read())

    def launch(name, size, *arguments, dtype=np.uint32, **shape):
        out = np.zeros(size, dtype)
        cuda.launch(cuda.function(module, name), out, *arguments, **shape)
        return out.tolist()

    for width in (64, 96, 13):
        assert launch("reverse", 3 * width, grid=3, block=width) == list(range(36 + width, 36, -1)) * 3
    assert launch("locked", 2, grid=3, block=40) == [0, 120]

    texture, texels = ctypes.c_uint64(), cuda.upload(np.arange(32, dtype=np.float32))
    linear_floats = struct.pack("i4xQiIQ112x", 2, texels.value, 0x20, 1, 128)
    cuda.cuTexObjectCreate(ctypes.byref(texture), linear_floats, bytes(104), None)
    assert launch("sample", 32, texture, dtype=np.float32) == list(range(32))

    cuda.launch(cuda.function(module, "services"), np.uint32(10), block=1)
    print("replaced", *launch("replaced", 1))
"""


def test_the_pack_runs():
    settings = {"MICROCUDA_PACK": STORED / "pack", "MICROCUDA_PUBLIC_KEY": STORED / "microcuda.pub", "FIXTURE": 1}
    replaced = 2 if platform.machine() == "x86_64" else 1  # the override is for x86-64 alone
    for level in ("x86-64-v2", "x86-64-v3", "x86-64-v4"):
        result = python(PROGRAM, STORED / "kernels.ptx", env=settings | {"MICROCUDA_TARGET": level})
        assert result.stdout == f"fibonacci 55\nreplaced {replaced}\n"


def test_the_pack_verifies_and_is_described():
    microcuda("pack", "verify", STORED / "pack", "--key", STORED / "microcuda.pub")
    (module,) = inspect(STORED / "pack")["modules"]
    assert {kernel["name"] for kernel in module["kernels"]} == {"reverse", "locked", "services", "sample", "replaced"}


def test_the_recording_builds(tmp_path):
    build(tmp_path, STORED / "recording", "--only-launched")
    outcome = client(STORED / "kernels.ptx", pack=tmp_path, kernel="reverse", blocks=[(64,)])
    assert outcome.outputs == [list(range(100, 36, -1))]

"""Switches, and the profiles that narrow the API."""

import json

import pytest
from harness import python
from packing import INVALID_IMAGE, MANIFEST, NOT_FOUND, build, client, write_ptx

QUESTIONS = """
    import ctypes as c, json, struct
    from harness import Driver

    cuda = Driver()

    def lookup(name, version=12000, flags=0):
        address, status = c.c_void_p(1), c.c_int(-1)
        get = cuda.lib.cuGetProcAddress_v2
        code = get(name.encode(), c.byref(address), version, c.c_uint64(flags), c.byref(status))
        return [code, address.value is not None, status.value] if code in (0, 500) else code

    def launch(*keys):
        arguments, size = c.c_uint64(), c.c_size_t(8)
        cuda.cuMemAlloc_v2(c.byref(arguments), c.c_size_t(128))
        extra = [word for key in keys for word in (key, c.addressof(size if key == 2 else arguments))]
        function = cuda.function(cuda.load(open("fill.ptx").read()), "fill")
        return cuda.lib.cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, None, None, (c.c_void_p * 9)(*extra))

    version, array = c.c_int(), c.c_void_p()
    cuda.cuDriverGetVersion(c.byref(version))
    cuda.cuArrayCreate_v2(c.byref(array), struct.pack("QQiI", 4, 4, 1, 4))
    print(json.dumps({
        "version": version.value,
        "ordinary name": lookup("cuMemAlloc"),
        "graph name": lookup("cuGraphLaunch"),
        "version 13000": lookup("cuMemAlloc", 13000),
        "per-thread stream": lookup("cuLaunchKernel", flags=2),
        "array descriptor": cuda.lib.cuArrayGetDescriptor_v2(c.create_string_buffer(24), array),
        "packed arguments": launch(1, 2),
        "unknown key": launch(3, 2),
        "repeated key": launch(1, 2, 1, 2),
    }))
"""

FOUND = [0, True, 0]
VENDOR = {
    "version": 13000,
    "ordinary name": FOUND,
    "graph name": FOUND,
    "version 13000": FOUND,
    "per-thread stream": FOUND,
    "array descriptor": 0,
    "packed arguments": 0,
    "unknown key": 1,
    "repeated key": 0,
}


@pytest.fixture(autouse=True)
def ptx(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_ptx(tmp_path / "fill.ptx")


def answers(*options):
    build("pack", "fill.ptx", *options)
    return json.loads(python(QUESTIONS, env={"D4R_MICROCUDA_PACK": "pack"}).stdout)


def test_without_a_profile_the_vendors_behaviour_rules():
    assert answers() == VENDOR


def test_the_d4r_profile():
    assert answers("--profile", "d4r") == VENDOR | {
        "version": 12080,
        "graph name": [500, False, 1],
        "version 13000": 801,
        "per-thread stream": 801,
        "array descriptor": 801,
        "unknown key": 801,
        "repeated key": 1,
    }


def test_a_profile_from_a_file(tmp_path):
    (tmp_path / "rules.txt").write_bytes(
        b"\xef\xbb\xbf# no graphs\r\napi-withhold cuGraph*\r\napi-code unknown-extra-key 999"
    )
    assert answers("--profile", "rules.txt") == VENDOR | {"graph name": [0, False, 1], "unknown key": 999}


def test_switches_must_match(tmp_path):
    build("pack", "fill.ptx", "--switch", "QUALITY=very high", "--switch", "MICROCUDA_FMAD=0")
    assert "\nswitches MICROCUDA_FMAD=0,QUALITY=very high\n" in (tmp_path / "pack" / MANIFEST).read_text()
    client("fill.ptx", pack="pack", fmad=0, env={"QUALITY": "very high", "D4R_ZLUDA_X": 1}).assert_filled()
    client("fill.ptx", pack="pack", fmad=0, env={"QUALITY": "low"}).assert_refused(INVALID_IMAGE, "QUALITY=low")
    client("fill.ptx", pack="pack", env={"QUALITY": "very high"}).assert_refused(INVALID_IMAGE, "switches")

    build("pack", "fill.ptx")
    client("fill.ptx", pack="pack", fmad=0).assert_refused(INVALID_IMAGE, "MICROCUDA_FMAD=0")


def test_under_d4r_every_zluda_variable_is_a_switch():
    build("pack", "fill.ptx", "--profile", "d4r", env={"D4R_ZLUDA_A": 1})
    client("fill.ptx", pack="pack", env={"D4R_ZLUDA_A": 1}).assert_filled()
    client("fill.ptx", pack="pack", env={"D4R_ZLUDA_A": 1, "D4R_ZLUDA_B": 0}).assert_refused(
        INVALID_IMAGE, "D4R_ZLUDA_B"
    )
    client("fill.ptx", env={"D4R_MICROCUDA_PACK": "absent"}).assert_refused(NOT_FOUND)

"""Building, inspecting and loading packs, and refusing damaged ones."""

import hashlib
import platform
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import COMMAND, LIBRARY, PTX_HEADER, ROOT, microcuda
from packing import (
    INVALID_IMAGE,
    MANIFEST,
    NO_BINARY,
    NOT_FOUND,
    build,
    client,
    contents,
    entry,
    filled,
    inspect,
    write_ptx,
)

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    build(folder / "pack", write_ptx(folder / "a.ptx"), write_ptx(folder / "b.ptx", 200), target=None)
    return folder


@pytest.fixture
def pack(original, tmp_path):
    """A pack of a.ptx and b.ptx, which lie beside it, for the default targets."""
    return shutil.copytree(original, tmp_path / "a folder, é") / "pack"


def edit_manifest(pack, old, new):
    """Replace text and mend the checksum, so that only the meaning is wrong."""
    body = (pack / MANIFEST).read_text().rpartition("checksum ")[0]
    assert old in body
    body = body.replace(old, new, 1)
    (pack / MANIFEST).write_text(f"{body}checksum {hashlib.blake2b(body.encode(), digest_size=32).hexdigest()}\n")


def test_a_pack_serves_every_block_shape_without_llvm(pack):
    blocks = [(1,), (7, 3), (8, 8), (16, 16), (32, 4), (48, 2), (100,), (1024,)]
    outcome = client(pack.parent / "b.ptx", pack=pack, blocks=blocks)
    assert outcome.outputs == [filled(200, x * (rest or [1])[0]) for x, *rest in blocks]
    assert outcome.maps_code and not outcome.maps_llvm


def test_a_pack_beside_the_library_needs_no_setting(pack):
    pack.rename(pack.with_name("microcuda-pack"))
    library = shutil.copy(LIBRARY, pack.parent)
    client(pack.parent / "a.ptx", library=library).assert_filled()
    client(write_ptx(pack.parent / "c.ptx", 1), library=library).assert_refused(INVALID_IMAGE, "not in the pack")


def test_a_missing_pack(pack):
    client(pack.parent / "a.ptx", pack=pack / "nowhere").assert_refused(NOT_FOUND, "no pack at", "nowhere")


@x86_only
def test_the_best_allowed_target_is_taken(pack):
    assert inspect(pack)["targets"] == ["x86-64-v2", "x86-64-v3", "x86-64-v4"]
    levels = next(line for line in microcuda("info").stdout.splitlines() if line.startswith("targets"))
    for level in [word.rstrip(",") for word in levels.split() if word.startswith("x86")]:
        outcome = client(pack.parent / "a.ptx", pack=pack, target=level, log="info")
        outcome.assert_filled()
        assert f"for {level} from the pack" in outcome.log


@x86_only
def test_a_pack_for_other_cpus(pack):
    build(pack, pack.parent / "a.ptx", "--target", "aarch64", target="x86-64-v4")
    outcome = client(pack.parent / "a.ptx", pack=pack, target="x86-64-v2")
    outcome.assert_refused(NO_BINARY, "aarch64", "--target x86-64-v2")


def test_any_damaged_file_is_refused_before_code_is_mapped(pack):
    """tests/unit/pack_test.cpp tries every byte; this shows that the library acts on the same checks."""
    files = contents(pack)
    for turn, (name, data) in enumerate(sorted(files.items())):
        other = next(bytes_ for key, bytes_ in files.items() if key != name)
        damage = [data[:-1], data[:9] + bytes([data[9] ^ 1]) + data[10:], None, other, data + b"\n"][turn % 5]
        (pack / name).unlink() if damage is None else (pack / name).write_bytes(damage)
        client(pack.parent / "a.ptx", pack=pack).assert_refused(INVALID_IMAGE, name)
        assert name in microcuda("pack", "verify", pack, check=False).stderr
        (pack / name).write_bytes(data)
    assert "intact" in microcuda("pack", "verify", pack).stdout


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("microcuda-pack 1", "microcuda-pack 2", "upgrade MicroCUDA"),
        ("kernel-abi ", "kernel-abi 9", "upgrade MicroCUDA"),
        (" modules/", " ../pack/modules/", "inside the pack"),
        (" modules/", " /modules/", "inside the pack"),
        (".co ", ".co 99999999999", "at most"),
        ("switches", "novelty 1\nswitches", "not understood"),
    ],
)
def test_a_manifest_that_is_whole_but_wrong(pack, old, new, words):
    edit_manifest(pack, old, new)
    client(pack.parent / "a.ptx", pack=pack).assert_refused(INVALID_IMAGE, words)


def test_code_for_an_unknown_target_is_passed_over(pack):
    line = next(line for line in (pack / MANIFEST).read_text().splitlines() if line.startswith("code "))
    edit_manifest(pack, line, f"{line}\n{line.replace(line.split()[2], 'sm_999', 1)}")
    client(pack.parent / "a.ptx", pack=pack).assert_filled()


def test_the_same_inputs_give_the_same_bytes(pack, original, tmp_path):
    build(tmp_path / "again", pack.parent / "b.ptx", pack.parent / "a.ptx", "-j", 1, target=None)
    assert contents(tmp_path / "again") == contents(original / "pack")


def test_unchanged_modules_are_reused_and_stale_files_go(pack, tmp_path):
    (pack / "modules" / "notes.txt").write_text("the user's own")
    inputs = pack.parent / "a.ptx", write_ptx(pack.parent / "b.ptx", 300)
    assert "2 code files (1 reused)" in build(pack, *inputs).stdout
    build(tmp_path / "fresh", *inputs)
    assert contents(pack) == contents(tmp_path / "fresh") | {"modules/notes.txt": b"the user's own"}


def test_a_damaged_file_is_not_reused(pack, original):
    next((pack / "modules").iterdir()).write_bytes(b"damaged")
    build(pack, pack.parent, target=None)
    assert contents(pack) == contents(original / "pack")


def test_a_failed_build_leaves_the_pack_whole(pack, original):
    bad = pack.parent / "bad.ptx"
    bad.write_text(PTX_HEADER + ".entry k() {\n  frobnicate;\n}\n")
    result = build(pack, write_ptx(pack.parent / "c.ptx", 5), bad, check=False)
    assert result.returncode == 1 and f"{bad}:5:3: " in result.stderr
    assert contents(pack) == contents(original / "pack")


def test_a_killed_build_leaves_the_pack_whole(pack, original):
    large = pack.parent / "large.ptx"
    large.write_text(PTX_HEADER + "".join(entry(f"k{index}", index) for index in range(300)))
    command = [COMMAND, "pack", "build", large, "-o", pack, "-j", "1"]  # one thread, so that it lasts on any machine
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline().startswith("Compiled 1 of ")
        process.kill()
    assert process.returncode == -signal.SIGKILL and contents(pack) == contents(original / "pack")


def test_declared_shapes_come_first(pack):
    build(pack, pack.parent / "a.ptx", "--block", "fill=12,5", "--block", "64")
    assert inspect(pack)["modules"][0]["kernels"][0]["block_shapes"][:2] == ["12,5,1", "64,1,1"]
    assert client(pack.parent / "a.ptx", pack=pack, blocks=[(12, 5), (5, 12)]).outputs == [filled(count=60)] * 2


def test_inspect(pack):
    report = inspect(pack)
    assert (report["format"], report["signer"], report["overrides"], report["switches"]) == (1, None, [], {})
    assert report["size"] == sum(map(len, contents(pack).values()))
    assert sorted(module["images"][0]["name"] for module in report["modules"]) == ["a.ptx", "b.ptx"]
    kernel = report["modules"][0]["kernels"][0]
    assert (kernel["name"], kernel["parameters"]) == ("fill", [{"name": "out", "type": "u64", "offset": 0, "size": 8}])
    assert "fill(u64)" in microcuda("pack", "inspect", pack).stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.ptx"], "missing.ptx: No such file"),
        ([ROOT / "CMakePresets.json"], "not PTX, a fatbin or a cubin"),
        ([Path(shutil.which("true"))], "embeds no PTX"),
        (["a.ptx", "--target", "z80"], "no target 'z80'"),
        (["a.ptx", "--block", "2000"], "1 to 1024 threads"),
        (["a.ptx", "--block", "absent=32"], "named 'absent'"),
        (["a.ptx", "--switch", "A=1,2"], "no comma"),
        (["a.ptx", "--profile", "absent"], "no profile 'absent'"),
        ([], "no input"),
    ],
)
def test_bad_arguments_get_one_line_and_make_nothing(tmp_path, arguments, words):
    write_ptx(tmp_path / "a.ptx")
    result = build("out", *arguments, cwd=tmp_path, check=False)
    assert result.returncode == 1 and words in result.stderr and len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()

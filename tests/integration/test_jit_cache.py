"""Open mode: compiling on first launch, and the disk cache."""

import resource
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import BUILD, LIBRARY, PTX_HEADER, python, run
from packing import INVALID_PTX, client, contents, entry, filled, write_ptx


@pytest.fixture
def ptx(tmp_path):
    return write_ptx(tmp_path / "fill.ptx")


def entries(cache):
    return sorted(cache.rglob("*.co"))


def test_a_warm_cache_does_not_load_llvm(ptx, tmp_path):
    cold, warm = client(ptx, cache_dir=tmp_path), client(ptx, cache_dir=tmp_path)
    cold.assert_filled()
    warm.assert_filled()
    assert cold.maps_llvm and not warm.maps_llvm
    assert entries(tmp_path)[0].parent.stat().st_mode & 0o777 == 0o700


def test_only_the_launched_kernel_is_compiled(tmp_path):
    ptx = tmp_path / "many.ptx"
    ptx.write_text(PTX_HEADER + "".join(entry(f"k{index}", index) for index in range(200)))
    outcome = client(ptx, kernel="k77", cache_dir="off", log="info")
    outcome.assert_filled(77)
    assert outcome.log.count("compiled ") == 1


def test_many_block_shapes_fall_back_to_classes(ptx, tmp_path):
    blocks = [(width, 2) for width in range(1, 41)]
    for is_cold in (True, False):
        outcome = client(ptx, blocks=blocks, cache_dir=tmp_path, log="info")
        assert outcome.outputs == [filled(count=x * y) for x, y in blocks]
        assert outcome.log.count("compiled ") <= 10 * is_cold and outcome.maps_llvm == is_cold


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, other: b"",
        lambda data, other: data[:-1],
        lambda data, other: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data, other: other,
    ],
    ids=["emptied", "truncated", "flipped", "swapped"],
)
def test_damaged_entries_are_rebuilt(ptx, tmp_path, damage):
    client(ptx, cache_dir=tmp_path)
    files = entries(tmp_path)
    before = [file.read_bytes() for file in files]
    for file, data, other in zip(files, before, reversed(before), strict=True):
        file.write_bytes(damage(data, other))
    outcome = client(ptx, cache_dir=tmp_path)
    outcome.assert_filled()
    assert outcome.log == "" and [file.read_bytes() for file in files] == before


@pytest.mark.parametrize("setting", [{"target": "x86-64-v2"}, {"fmad": "0"}], ids=["target", "switch"])
def test_settings_that_change_code_are_part_of_the_key(ptx, tmp_path, setting):
    usual = client(ptx, cache_dir=tmp_path, log="info")
    changed = client(ptx, cache_dir=tmp_path, **setting)
    changed.assert_filled()
    assert changed.maps_llvm or ("target" in setting and ("-v2" in usual.log or "aarch64" in usual.log))


def test_eight_processes_share_one_cache(ptx, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        for outcome in pool.map(lambda _: client(ptx, cache_dir=tmp_path), range(8)):
            outcome.assert_filled()
    assert len(list(entries(tmp_path)[0].parent.iterdir())) == 2


def test_an_unusable_cache_only_costs_time(ptx):
    outcome = client(ptx, cache_dir=ptx / "not a folder")
    outcome.assert_filled()
    assert outcome.log == ""


def host(cache, env=None, **options):
    """A program that, unlike Python, does not ignore SIGXFSZ."""
    env = {"MICROCUDA_CACHE_DIR": cache, **(env or {})}
    return run(BUILD / "tests/host-scenarios", "kernel", env=env, check=False, **options)


@pytest.fixture
def faulty_disk(tmp_path_factory, tmp_path):
    library = tmp_path_factory.mktemp("preload") / "faulty_disk.so"
    run("clang-22", "-shared", "-fPIC", Path(__file__).parent / "programs/faulty_disk.c", "-o", library)
    return {"LD_PRELOAD": library, "FAULTY_FOLDER": tmp_path.resolve()}


def test_a_full_disk_only_costs_time(faulty_disk, tmp_path):
    result = host(tmp_path, faulty_disk | {"MICROCUDA_LOG": "info"})
    assert result.returncode == 0 and "cannot add to the cache" in result.stderr
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_limit_on_file_sizes_only_costs_time(tmp_path, is_warm):
    if is_warm:
        host(tmp_path)
    result = host(tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert (result.returncode, result.stderr) == (0, "")


def test_a_read_only_home_only_costs_time():
    result = host("", {"XDG_CACHE_HOME": "", "HOME": "/proc"})  # which even root cannot write
    assert (result.returncode, result.stderr) == (0, "")


def test_a_writer_that_is_killed_leaves_no_entry(faulty_disk, tmp_path):
    assert host(tmp_path, faulty_disk | {"FAULT_KILLS": 1}).returncode == -signal.SIGKILL
    assert contents(tmp_path) and not entries(tmp_path)
    for source in ("compiled add", "from the cache"):
        result = host(tmp_path, {"MICROCUDA_LOG": "info"})
        assert result.returncode == 0 and source in result.stderr


def test_the_cache_is_private_whatever_the_umask(tmp_path):
    host(tmp_path, umask=0)
    folder = entries(tmp_path)[0].parent
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o755)
    host(tmp_path)
    assert folder.stat().st_mode & 0o777 == 0o700


def test_a_cache_that_others_can_write_is_not_trusted(ptx, tmp_path):
    client(ptx, cache_dir=tmp_path)
    entries(tmp_path)[0].parent.chmod(0o777)
    outcome = client(ptx, cache_dir=tmp_path)
    outcome.assert_filled()
    assert not outcome.maps_code and "only this user" in outcome.log


def test_the_cache_keeps_to_its_size(tmp_path):
    source = """
        import random
        from harness import PTX_HEADER, Driver
        cuda = Driver()
        for seed, count in enumerate([10000] * 40 + [200000]):  # the last would crowd out all the others
            data = ",".join(map(str, random.Random(seed).choices(range(2**52), k=count)))
            cuda.cuModuleUnload(cuda.load(PTX_HEADER + f".global .u64 table[] = {{{data}}};"))
    """
    python(source, env={"MICROCUDA_CACHE_DIR": tmp_path, "MICROCUDA_CACHE_MB": 1})
    assert 2**19 < sum(file.stat().st_size for file in entries(tmp_path)) <= 2**20


def test_malformed_ptx_is_named_by_line_and_column(tmp_path):
    ptx = tmp_path / "bad.ptx"
    ptx.write_text(PTX_HEADER + ".entry fill() {\n  frobnicate;\n}\n")
    outcome = client(ptx)
    assert outcome.code == INVALID_PTX and ":5:3: " in outcome.log and "frobnicate" in outcome.log


def test_a_library_with_no_compiler_says_so(ptx, tmp_path):
    client(ptx, library=shutil.copy(LIBRARY, tmp_path)).assert_refused(221, "no pack and no compiler")


def test_compiling_leaves_the_hosts_signal_handlers_alone(ptx, tmp_path):
    source = """
        import ctypes, signal, sys
        import numpy as np
        from harness import Driver

        def handlers():
            actions = {number: ctypes.create_string_buffer(256) for number in range(1, 32)}
            for number, action in actions.items():
                ctypes.CDLL(None).sigaction(number, None, action)
            # The driver's own fault handler takes these, and passes on what is not a kernel's.
            ours = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE}
            return {number: action.raw[:8] for number, action in actions.items() if number not in ours}

        before = handlers()
        Driver().run(open(sys.argv[1]).read(), "fill", np.zeros(32, np.uint32))
        assert handlers() == before
    """
    python(source, ptx, env={"MICROCUDA_CACHE_DIR": tmp_path})

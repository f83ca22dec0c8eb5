"""The checker: its verdicts beyond tests/conformance/check, its silence on right programs, and its reports."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import pytest
from harness import COMMAND, LIBRARY, PTX_HEADER, ROOT, cuda_root, microcuda, run

HERE = Path(__file__).parent
CASES = HERE / "checker_cases"
SUITE = ROOT / "tests/conformance/check"
PTX_SUITE = ROOT / "tests/conformance/isa/run.py"
FAULTY = [sys.executable, SUITE / "host.py", SUITE / "cases/block_bounds/stage_keys"]

# These programs of the PTX suite do race: they signal through volatile flags in shared memory.
RACY_PROGRAMS = {"lane_relay", "producer_consumer"}


def checked(folder, *command, **options):
    """The result of `command` under the checker, and the report."""
    report = folder / "report.json"
    options = {"env": {"PYTHONPATH": HERE}, "check": False} | options
    return microcuda("run", "--check", "--report", report, "--", *command, **options), json.loads(report.read_text())


@pytest.fixture
def launch(tmp_path):
    """Runs instructions that have the thread's number in t, and the address of its word of four in a."""

    def launch(body, *options, grid=1, block=32):
        ptx = tmp_path / "kernel.ptx"
        ptx.write_text(
            PTX_HEADER + ".entry k(.param .u64 p) { .reg .b64 a, o; .reg .b32 t, v; .reg .pred q; .shared .u32 s;\n"
            "ld.param.u64 a, [p]; mov.u32 t, %tid.x; mul.wide.u32 o, t, 4; add.u64 a, a, o;\n"
            f"{body}\nret; }}\n"
        )
        shape = ["--grid", grid, "--block", block]
        return microcuda("launch", "--check", ptx, "--kernel", "k", "--param", "u32[4]", *shape, *options, check=False)

    return launch


@pytest.mark.parametrize("flag", ["-lineinfo", pytest.param("-G", marks=pytest.mark.full)])
@pytest.mark.parametrize("family", sorted(path.stem for path in CASES.glob("*.cu")))
def test_verdicts(tmp_path, family, flag):
    for suffix in (".cu", ".py"):
        shutil.copy(CASES / (family + suffix), tmp_path)
    run(cuda_root() / "bin/nvcc", "-ptx", flag, "-arch=compute_89", f"{family}.cu", cwd=tmp_path)
    run(sys.executable, SUITE / "run.py", "--microcuda", COMMAND, "--cases", tmp_path, "--timeout", 300)


def test_each_kind_of_memory(tmp_path):
    program = CASES / "memory_scenarios.py"
    result, report = checked(tmp_path, sys.executable, program)
    assert result.stdout == "finished\n", result.stderr
    expected = [(name, kind) for name, (kind, _) in runpy.run_path(program)["SCENARIOS"].items() if kind]
    assert [(finding["kernel"], finding["kind"]) for finding in report["findings"]] == expected


@pytest.mark.parametrize("stride", [4, pytest.param(1, marks=pytest.mark.full)])
def test_no_alarm_on_the_ptx_suites_programs(tmp_path, stride):
    names = run(sys.executable, PTX_SUITE, "--list", "--only", "program/*").stdout.split()
    names = [name for name in names if name.split("/")[1].split(".")[0] not in RACY_PROGRAMS][::stride]
    selection = [word for name in names for word in ("--only", name)]
    result, _ = checked(tmp_path, sys.executable, PTX_SUITE, "--lib", LIBRARY, "--timeout", 300, *selection)
    assert (result.returncode, result.stdout) == (0, f"{len(names)} passed, 0 failed\n"), result.stderr


@pytest.mark.parametrize("kernels", ["scan", pytest.param("*", marks=pytest.mark.full)])
def test_no_alarm_on_the_benchmark(tmp_path, kernels):
    options = ["--cuda", LIBRARY, "--only", kernels, "--rounds", 1, "--timeout", 300]
    result, _ = checked(tmp_path, sys.executable, ROOT / "bench/run.py", *options)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_bad_store_is_skipped_and_counted_at_its_ptx_line(launch, tmp_path):
    result = launch("st.global.u32 [a], t;", "--report", tmp_path / "report.json")
    assert (result.returncode, result.stdout) == (66, "0,1,2,3\n")
    assert result.stderr.count("microcuda: out-of-bounds: ") == 1
    (finding,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert "at offset 16 of the 16-byte device allocation" in finding.pop("message")
    place = {"file": finding["file"], "line": 6}
    where = {"kernel": "k", **place, "stack": [place], "block": [0, 0, 0], "thread": [4, 0, 0]}
    assert finding == {"kind": "out-of-bounds", **where, "count": 28}


def test_a_misaligned_store_is_skipped(launch):
    result = launch("st.global.u32 [a+1], 255;", block=1)
    assert (result.returncode, result.stdout) == (66, "0,0,0,0\n")


def test_unwritten_shared_memory_does_not_show_an_earlier_block(launch):
    body = "ld.shared.u32 v, [s]; red.global.add.u32 [a], v; st.shared.u32 [s], 9;"
    result = launch(body, grid=50, block=1)
    assert (result.returncode, result.stdout) == (66, "0,0,0,0\n")
    assert "was found 50 times" in result.stderr


def test_a_race_names_both_accesses(launch):
    result = launch("setp.eq.u32 q, t, 3; @q st.shared.u32 [s], t;\n@!q ld.shared.u32 v, [s];")
    assert result.stderr.startswith("microcuda: race: kernel k at ")
    for part in (
        ":7, block [0,0,0], thread [0,0,0]",
        "shared variable s",
        "4-byte store by thread [3,0,0] at ",
        ":6\n",
    ):
        assert part in result.stderr


@pytest.mark.parametrize("ending", ["pass", "cuda.reset()"])
def test_leaks_are_a_note(tmp_path, ending):
    program = (
        "import harness, numpy; cuda = harness.Driver(); cuda.upload(numpy.zeros(3));"
        f"cuda.cuMemFree_v2(cuda.upload(numpy.zeros(5))); {ending}"
    )
    result, report = checked(tmp_path, sys.executable, "-c", program)
    assert result.returncode == 0
    assert "note: 1 allocation never freed" in result.stderr
    assert [leak["bytes"] for leak in report["unfreed"]] == [24]


def test_a_finding_in_a_child_sets_the_status():
    assert microcuda("run", "--check", "--", "sh", "-c", '"$@"; exit 0', "sh", *FAULTY, check=False).returncode == 66


def test_a_clean_program_keeps_its_status():
    assert microcuda("run", "--check", "--", "sh", "-c", "exit 7", check=False).returncode == 7


def test_the_variable_alone_sets_the_status():
    assert microcuda("run", "--", *FAULTY, env={"MICROCUDA_CHECK": "1"}, check=False).returncode == 66


@pytest.mark.parametrize(
    ("option", "value", "reason"),
    [("--pack", "folder", "a sealed pack cannot be checked"), ("--backend", "nvidia", "back end cannot be checked")],
)
def test_what_cannot_be_checked_is_refused(option, value, reason):
    result = microcuda("run", "--check", option, value, "--", COMMAND, "--version", check=False)
    assert result.returncode == 1
    assert reason in result.stderr


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("MICROCUDA_PACK", "folder", "a sealed pack cannot be checked"),
        ("MICROCUDA_BACKEND", "nvidia", "only on the CPU"),
    ],
)
def test_the_library_refuses_too(variable, value, reason):
    result = microcuda("run", "--", *FAULTY, env={"MICROCUDA_CHECK": "1", variable: value}, check=False)
    assert result.returncode == 1
    assert reason in result.stderr

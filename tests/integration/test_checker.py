"""The checker's command line and report. Its verdicts are tested by tests/conformance/check."""

import json
import sys
from pathlib import Path

import pytest
from harness import COMMAND, microcuda

SUITE = Path(__file__).parents[1] / "conformance" / "check"
FAULTY = [sys.executable, SUITE / "host.py", SUITE / "cases/block_bounds/stage_keys"]


@pytest.fixture
def launch(tmp_path):
    def launch(body, *options, block=32):
        ptx = tmp_path / "kernel.ptx"
        ptx.write_text(
            ".version 8.0\n.target sm_89\n.address_size 64\n"
            ".entry k(.param .u64 p) { .reg .b64 a, o; .reg .b32 t, v; .reg .pred q; .shared .u32 s;\n"
            "ld.param.u64 a, [p]; mov.u32 t, %tid.x; mul.wide.u32 o, t, 4; add.u64 a, a, o;\n"
            f"{body}\nret; }}\n"
        )
        return microcuda(
            "launch", "--check", ptx, "--kernel", "k", "--param", "u32[4]", "--block", block, *options, check=False
        )

    return launch


def test_a_bad_store_is_skipped_and_counted_at_its_ptx_line(launch, tmp_path):
    result = launch("st.global.u32 [a], t;", "--report", tmp_path / "report.json")
    assert (result.returncode, result.stdout) == (66, "0,1,2,3\n")
    assert result.stderr.count("microcuda: out-of-bounds: ") == 1
    report = json.loads((tmp_path / "report.json").read_text())
    assert [(f["kind"], f["kernel"], f["line"], f["count"]) for f in report["findings"]] == [
        ("out-of-bounds", "k", 6, 28)
    ]
    assert [leak["bytes"] for leak in report["unfreed"]] == [16]


@pytest.mark.parametrize(("barrier", "status"), [("bar.sync 1, 64;", 0), ("membar.cta;", 66)])
def test_a_counted_barrier_orders_warps_and_a_fence_does_not(launch, barrier, status):
    read = "ld.shared.u32 v, [s]; setp.lt.u32 q, t, 4; @q st.global.u32 [a], v;"
    result = launch(f"setp.eq.u32 q, t, 0; @q st.shared.u32 [s], t; {barrier} {read}", block=64)
    assert result.returncode == status, result.stderr


def test_a_finding_in_a_child_sets_the_status():
    assert microcuda("run", "--check", "--", "sh", "-c", '"$@"; exit 0', "sh", *FAULTY, check=False).returncode == 66


def test_a_clean_program_keeps_its_status():
    assert microcuda("run", "--check", "--", "sh", "-c", "exit 7", check=False).returncode == 7


def test_the_variable_alone_sets_the_status():
    assert microcuda("run", "--", *FAULTY, env={"MICROCUDA_CHECK": "1"}, check=False).returncode == 66


def test_a_sealed_pack_is_refused(tmp_path):
    result = microcuda("run", "--check", "--pack", tmp_path, "--", COMMAND, "--version", check=False)
    assert result.returncode == 1
    assert "a sealed pack cannot be checked" in result.stderr

"""`microcuda launch`, and the same command under the name warpforth-runner."""

import re

import numpy as np
import pytest
from harness import COMMAND, PTX_HEADER, microcuda, run

KERNELS = """
.extern .shared .align 8 .b8 stage[];

.entry keep(.param .u64 values) { ret; }

.entry add(.param .u64 values, .param .u64 amount) {
    .reg .b32 %r<4>; .reg .b64 %p, %v, %a;
    ld.param.u64 %p, [values]; ld.param.u64 %a, [amount];
    mov.u32 %r0, %tid.x; mov.u32 %r1, %ctaid.y; mov.u32 %r2, %ntid.x;
    mad.lo.u32 %r0, %r1, %r2, %r0;
    mad.wide.u32 %p, %r0, 8, %p;
    ld.global.u64 %v, [%p]; add.s64 %v, %v, %a; st.global.u64 [%p], %v;
    ret;
}

// Passes each word through the far end of 64 KiB of dynamic shared memory.
.entry reverse(.param .u64 from, .param .u64 to) {
    .reg .b32 %t, %n, %v, %s, %at; .reg .b64 %p;
    mov.u32 %t, %tid.x; mov.u32 %n, %ntid.x; mov.u32 %s, stage;
    ld.param.u64 %p, [from]; mad.wide.u32 %p, %t, 4, %p; ld.global.u32 %v, [%p];
    mad.lo.u32 %at, %t, 4, %s; st.shared.u32 [%at+65000], %v;
    bar.sync 0;
    sub.u32 %n, %n, %t; mad.lo.u32 %at, %n, 4, %s; ld.shared.u32 %v, [%at+64996];
    ld.param.u64 %p, [to]; mad.wide.u32 %p, %t, 4, %p; st.global.u32 [%p], %v;
    ret;
}

.entry third(.param .u64 result, .param .align 4 .b8 triple[12]) {
    .reg .b32 %v; .reg .b64 %p;
    ld.param.u64 %p, [result]; ld.param.u32 %v, [triple+8]; st.global.u32 [%p], %v;
    ret;
}

.entry crash() { trap; }
"""


@pytest.fixture(scope="module")
def ptx(tmp_path_factory):
    path = tmp_path_factory.mktemp("launch") / "my kernels.ptx"
    path.write_text(PTX_HEADER + KERNELS, encoding="utf-8-sig", newline="\r\n")
    return path


@pytest.fixture
def launch(ptx):
    def launch(kernel, parameters, *options, **settings):
        words = [word for parameter in parameters for word in ("--param", parameter)]
        return microcuda("launch", ptx, "--kernel", kernel, *words, *options, **settings)

    return launch


def test_prints_the_first_array(launch):
    assert launch("add", ["i64[]:1,2,3,-4", "i64:-10"], "--grid", "1,2,1", "--block", "2").stdout == "-9,-8,-7,-14\n"


@pytest.mark.parametrize(
    ("given", "printed"),
    [
        (
            "f64[]:0.1,1e300,-0,2,inf,nan,1e-5",
            "0.10000000000000001,1.0000000000000001e+300,-0,2,inf,nan,1.0000000000000001e-05",
        ),
        ("f32[]:0.1,16777217", "0.100000001,16777216"),
        ("f16[]:0.1,65504", "0.099976,65504"),
        ("bf16[]:0.1,257,257.0000001", "0.1001,256,258"),
        ("i8[]:-128,0xff", "-128,-1"),
        ("u64[]:18446744073709551615", "18446744073709551615"),
        ("i64[]: +1, 2,", "1,2"),
        ("u16[3]", "0,0,0"),
        ("i32[3]:7", "7,0,0"),
    ],
)
def test_values_survive_the_round_trip(launch, given, printed):
    assert launch("keep", [given]).stdout == printed + "\n"


def test_chooses_the_output_and_gives_shared_memory(launch):
    options = ["--block", "4", "--shared", "65536", "--output-param", "1", "--output-count", "3"]
    assert launch("reverse", ["u32[]:1,2,3,4", "u32[4]"], *options).stdout == "4,3,2\n"


def test_passes_a_structure_by_value(launch):
    assert launch("third", ["i32[1]", "i32{}:5,6,7"]).stdout == "7\n"


@pytest.mark.parametrize("dtype", ["<i8", ">i8"])
@pytest.mark.parametrize("order", "CF")
def test_npy_files_keep_their_shape(launch, tmp_path, dtype, order):
    values = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    np.save(tmp_path / "in: put.npy", values)
    result = launch("add", ["@in: put.npy", "i64:5"], "--block", "24", "--save", "0=out=put.npy", cwd=tmp_path)
    assert result.stdout == ""
    np.testing.assert_array_equal(np.load(tmp_path / "out=put.npy"), (values + 5).astype("<i8"), strict=True)


def test_timed_runs_start_from_the_same_input(launch):
    result = launch("add", ["i64[]:1", "i64:1"], "--time", "--repeat", "3")
    assert result.stdout == "2\n"
    assert re.fullmatch(r"first launch [\d.]+ ms; of 3 more, median [\d.]+ ms, .*\n", result.stderr)


@pytest.mark.parametrize(
    ("kernel", "parameters", "options", "message"),
    [
        ("absent", [], [], "no kernel named absent; it has keep, add"),
        ("add", ["i64[1]"], [], "add(.u64 values, .u64 amount) takes 2 --param, not 1"),
        ("add", ["i64[1]", "i32:1"], [], "--param 1: .u64 amount takes 8 bytes, but i32 gives 4"),
        ("add", ["i64[1]", "i64:1,2"], [], "a scalar takes one value"),
        ("add", ["i64[1]", "i64:1"], ["--output-param", "1"], "cannot be read back"),
        ("keep", ["i64[1]"], ["--output-param", "1"], "names none of the 1 --param"),
        ("keep", ["i64[1]"], ["--output-count", "2"], "more than the array's 1 values"),
        ("keep", ["u8[]:256"], [], "'256' is not a value of type u8"),
        ("keep", ["f16[]:1e9"], [], "'1e9' is not a value of type f16"),
        ("keep", ["i64[]:1.5"], [], "'1.5' is not a value of type i64"),
        ("keep", ["i64[]:"], [], "'' is not a value"),
        ("keep", ["i64[1]:1,2"], [], "2 values do not fit"),
        ("keep", ["int[]:1"], [], "'int' is not a type"),
        ("keep", ["f32[]:@doubles.npy"], [], "holds f64, not f32"),
        ("keep", ["@short.npy"], [], "holds 20 bytes of data where its shape needs 24"),
        ("keep", ["@text.npy"], [], "holds '<U1'"),
        ("keep", ["i64[1]"], ["--grid", "1,0,1"], "--grid takes X"),
        ("keep", ["i64[1]"], ["--block", "2048"], "--block 2048"),
        ("keep", ["i64[1]"], ["--shared", "1000000"], "1000000 bytes of dynamic shared memory"),
        ("keep", ["i64[1]"], ["--unknown"], "--unknown"),
        ("crash", [], [], "cannot finish crash"),
    ],
)
def test_refusals_name_the_cause(launch, tmp_path, kernel, parameters, options, message):
    np.save(tmp_path / "doubles.npy", np.zeros(3))
    np.save(tmp_path / "text.npy", np.array(["a"]))
    (tmp_path / "short.npy").write_bytes((tmp_path / "doubles.npy").read_bytes()[:-4])
    result = launch(kernel, parameters, *options, check=False, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_a_link_named_warpforth_runner_is_that_program(ptx, tmp_path):
    runner = tmp_path / "warpforth-runner"
    runner.symlink_to(COMMAND)
    words = ["--param", "i64[]:1,2", "--param", "i64:3", ptx, "--block", "9,1,1", "--block", "2,1,1", "--kernel", "add"]
    assert run(runner, *words, "--output-count", "-1").stdout == "4,5\n"
    assert run(runner, ptx, "--param", "i64[]:1", check=False).returncode == 1

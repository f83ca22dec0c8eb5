"""`microcuda snapshot` and `microcuda compare`, on a program that knows nothing of them."""

import itertools
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import COMMAND, PTX_HEADER, cuda_root, microcuda, python, run

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("program") / "snapshots"
    source = HERE / "programs" / "snapshots.cu"
    run(cuda_root() / "bin" / "nvcc", source, "-cudart", "shared", "-arch=compute_89", "-o", path)
    return path


@pytest.fixture
def take(program, tmp_path):
    """Takes a snapshot of a scenario into a new folder; with `error`, expects both commands to refuse it."""
    numbers = itertools.count()

    def snapshot(*scenario, kernel="ramp", options=(), error=None):
        folder = tmp_path / f"snapshot {next(numbers)}"
        taken = microcuda("snapshot", "--kernel", kernel, "-o", folder, *options, "--", program, *scenario, check=False)
        assert taken.returncode == (2 if error else 0), taken.stderr
        if error:
            assert error in taken.stderr
            assert error in compare(folder, folder, status=2)["error"]
        else:
            assert taken.stdout == "cudaSuccess\n"
        return folder

    return snapshot


def compare(*arguments, status):
    result = microcuda("compare", "--json", *arguments, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    report = json.loads(result.stdout)
    assert report["match"] == (status == 0)
    return report


def arguments_of(report, launch=0):
    return report["launches"][launch]["arguments"]


def test_each_launch_is_saved_with_the_types_of_the_symbol(take):
    folder = take("count", 2)
    for launch in (0, 1):
        memory = np.load(folder / f"launch-{launch}" / "allocation-0.npy")
        assert memory.dtype == np.float32
        assert memory.tolist() == [0.5 * (launch + 1) * index for index in range(50)] + [0] * 50
    assert np.load(folder / "launch-1" / "argument-1.npy").tolist() == [0.5]
    assert np.load(folder / "launch-1" / "argument-2.npy").tolist() == [50]
    report = compare(folder, take("count", 2), status=0)
    assert report["launch_counts"] == [2, 2]
    assert all(time > 0 for time in report["launches"][0]["milliseconds"])


@pytest.mark.parametrize("name", ["demo::ramp", "ramp<float>", "_ZN4demo4rampIfEEvPT_S1_i"])
def test_a_kernel_answers_to_each_of_its_names(take, name):
    assert (take("count", kernel=name) / "launch-0" / "launch.json").exists()


def test_differences_are_measured_from_the_pointer_and_held_against_tolerances(take):
    a, b = (take("plant", value, kernel="plant", options=["--args", "float*, const float *"]) for value in (8, 10))
    out = arguments_of(compare(a, b, status=1))[0]
    assert (out["mismatches"], out["elements"], out["first_index"]) == (1, 100, 5)
    assert (out["max_difference"], out["mean_difference"]) == (2, 0.02)
    assert "first at index 5: 8 against 10" in microcuda("compare", a, b, check=False).stdout
    compare(a, b, "--atol", 2, status=0)
    compare(a, b, "--atol", 1.9, status=1)
    compare(a, b, "--rtol", 0.25, status=0)
    compare(a, b, "--rtol", 0.2, status=1)


def test_nan_and_infinity_are_within_no_tolerance(take):
    nan, infinity, one = (
        take("plant", value, kernel="plant", options=["--args", "float*,float*"]) for value in ("nan", "inf", 1)
    )
    assert arguments_of(compare(nan, nan, status=1))[0]["not_finite"] == 1
    compare(nan, nan, "--equal-nan", status=0)
    compare(nan, one, "--equal-nan", "--atol", 1e30, status=1)
    compare(infinity, infinity, status=0)
    compare(infinity, one, "--rtol", 1, status=1)


def test_unknown_types_are_compared_as_bytes_unless_one_side_knows(take):
    a, b = (take("plant", value, kernel="plant") for value in (8, 10))
    out = arguments_of(compare(a, b, "--atol", 1000, status=1))[0]
    assert (out["type"], out["elements"], out["first_index"]) == ("bytes", 400, 22)
    compare(a, take("plant", 10, kernel="plant", options=["--args", "f32*,f32*"]), "--atol", 2, status=0)


def test_wide_integers_are_compared_exactly(take):
    memory = arguments_of(compare(take("wide", 0), take("wide", 1), status=1), launch=1)[0]
    assert (memory["type"], memory["max_difference"]) == ("i64", 1)


def test_pointers_in_a_struct_are_found_and_a_layout_passes_over_its_padding(take):
    compare(take("struct", 1, kernel="fill"), take("struct", 1, kernel="fill"), status=0)
    layout = ["--args", "{int, double*, int*}, const float*"]
    a, b = (take("struct", padding, kernel="fill", options=layout) for padding in (1, 2))
    values = [
        (each["at"], each["kind"], each["type"], each["elements"]) for each in arguments_of(compare(a, b, status=0))
    ]
    assert values == [
        (0, "scalar", "i32", 1),
        (8, "pointer", "f64", 8),
        (16, "pointer", "i32", 8),
        (0, "null", "f32", 0),
    ]
    assert np.load(a / "launch-0" / "allocation-0.npy")[64:].view(np.int32).tolist() == list(range(8))


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("count", "the launch counts differ: 50 against 51"),
        ("size", "the sizes differ: 200 bytes against 204"),
        ("offset", "a pointer to byte 196 of allocation-0 against a pointer to byte 200"),
    ],
)
def test_a_different_structure_is_a_mismatch(take, scenario, words):
    first = 49 if scenario == "offset" else 50
    result = microcuda("compare", take(scenario, first), take(scenario, first + 1), check=False)
    assert result.returncode == 1
    assert words in result.stdout


def test_what_is_not_whole_is_an_error(take):
    take("count", kernel="amp", error="kernel amp never ran; the program launched demo::ramp<float>")
    take("abort", error="cut off: the program died of signal 6")
    take("hang", options=["--timeout", 0.5], error="cut off: the program timed out")
    take("fault", error="CUDA_ERROR_ILLEGAL_ADDRESS")
    take("graph", error="launched from a graph")
    take("count", options=["--args", "float*"], error="--args names 1 type, but demo::ramp<float> has 3 parameters")
    take("count", options=["--args", "float*,double,int"], error="'double' has 8 bytes")


@pytest.mark.parametrize("name", ["index.json", "launch-0/launch.json", "launch-0/allocation-0.npy"])
def test_a_truncated_file_is_an_error(take, name):
    whole, cut = take("count"), take("count")
    (cut / name).write_bytes((cut / name).read_bytes()[:-5])
    assert "cut off" in compare(whole, cut, status=2)["error"]


def test_deep_json_is_an_error(take):
    folder = take("count")
    (folder / "index.json").write_text('{"microcuda_snapshot":' + "[" * 10**6 + "]" * 10**6 + "}")
    assert "nests more than 256 deep" in compare(folder, folder, status=2)["error"]


def test_a_count_that_is_no_integer_is_an_error(take):
    folder = take("count")
    index = json.loads((folder / "index.json").read_text())
    (folder / "index.json").write_text(json.dumps(index | {"launches": 1e60}))
    assert "damaged" in compare(folder, folder, status=2)["error"]


def test_only_a_snapshot_is_replaced(take, program, tmp_path):
    folder = take("count", 3)
    microcuda("snapshot", "--kernel", "ramp", "-o", folder, "--", program, "count", 1)
    assert sorted(path.name for path in folder.iterdir()) == ["index.json", "launch-0"]
    result = microcuda("snapshot", "--kernel", "ramp", "-o", tmp_path, "--", program, "count", check=False)
    assert result.returncode == 2
    assert "something other than a snapshot" in result.stderr


def test_packed_arguments_and_several_processes(tmp_path):
    ptx = PTX_HEADER + ".entry f(.param .u32 n, .param .u64 p) { ret; }"
    source = f"""if True:
        import ctypes, struct, sys, numpy, harness
        cuda = harness.Driver()
        block = ctypes.create_string_buffer(struct.pack("iQ", 9, cuda.upload(numpy.arange(3.0)).value + 24))
        size = ctypes.c_size_t(16)
        extra = (ctypes.c_void_p * 5)(1, ctypes.addressof(block), 2, ctypes.addressof(size), 0)
        cuda.cuLaunchKernel_ptsz(cuda.function(cuda.load({ptx!r}), "f"), 1, 1, 1, 1, 1, 1, 0, None, None, extra)
    """
    twice = ["sh", "-c", '"$@" & "$@"; wait', "sh", sys.executable, "-c", source]
    microcuda(
        "snapshot", "--kernel", "f", "--args", "int,double*", "-o", tmp_path, "--", *twice, env={"PYTHONPATH": HERE}
    )
    for launch in (tmp_path / "launch-0", tmp_path / "launch-1"):
        assert np.load(launch / "argument-0.npy").tolist() == [9]
        assert np.load(launch / "allocation-0.npy").tolist() == [0, 1, 2]  # found from one past its end


def test_format_1_stays_readable_and_can_grow(take, tmp_path):
    stored = shutil.copytree(HERE / "snapshot-format-1", tmp_path / "stored")
    compare(stored, take("offset", 3), status=0)
    index = json.loads((stored / "index.json").read_text())
    (stored / "index.json").write_text(json.dumps({**index, "added_later": 1}))
    compare(stored, stored, status=0)
    (stored / "index.json").write_text(json.dumps({**index, "microcuda_snapshot": 2}))
    assert "format 2" in compare(stored, stored, status=2)["error"]


@pytest.mark.full
def test_comparing_takes_less_memory_than_the_data(take):
    folder = take("size", 2**26)
    source = """
        import resource, subprocess, sys
        subprocess.run(sys.argv[1:], check=True, capture_output=True)
        print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    """
    kibibytes = int(python(source, COMMAND, "compare", folder, folder).stdout)
    shutil.rmtree(folder)
    assert kibibytes < 64 * 1024

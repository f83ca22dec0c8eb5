"""Real clients, pinned and unchanged, under `microcuda run`."""

import os
from pathlib import Path

import pytest
from harness import LIBRARY, ROOT, microcuda, nvcc, run, with_nvcc_on_path

pytestmark = pytest.mark.full
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def client_python(tmp_path_factory):
    # PyCUDA is built from source, and takes its build options only from a file in the home folder.
    home = tmp_path_factory.mktemp("home")
    options = {"CUDA_ENABLE_CURAND": False, "CUDADRV_LIB_DIR": [str(LIBRARY.parent)], "CXXFLAGS": ["-O0", "-g0"]}
    (home / ".aksetup-defaults.py").write_text("".join(f"{name} = {value!r}\n" for name, value in options.items()))
    folders = {"XDG_CACHE_HOME": ".cache", "XDG_CONFIG_HOME": ".config"}
    env = {name: os.environ.get(name, Path.home() / folder) for name, folder in folders.items()}
    env |= {"HOME": home, **with_nvcc_on_path()}
    made = run(ROOT / "scripts/python-env", ROOT / "third_party/python-clients.txt", env=env, timeout=1800)
    return Path(made.stdout.strip(), "bin", "python")


@pytest.mark.parametrize("client", ["cuda_bindings", "cuda_core", "numba_cuda", "pycuda"])
def test_client_computes_a_histogram(client, client_python, tmp_path):
    env = {"PYCUDA_CACHE_DIR": tmp_path, **with_nvcc_on_path()}
    result = microcuda("run", "--", client_python, HERE / "clients" / f"with_{client}.py", env=env)
    assert result.stdout == "verified\n"
    assert "microcuda:" not in result.stderr


def test_blocks_that_wait_for_each_other_replay_from_a_graph(tmp_path):
    source = ["-arch=compute_89", HERE / "programs/recurrence.cu"]
    ptx, program, pack = tmp_path / "recurrence.ptx", tmp_path / "recurrence", tmp_path / "pack"
    nvcc(*source, "-ptx", "-o", ptx)
    nvcc(*source, "-cudart", "shared", f"-L{LIBRARY.parent}", "-lcuda", "-o", program)
    microcuda("pack", "build", ptx, "-o", pack, "--target", "host")
    assert microcuda("run", "--", program, ptx).stdout == "verified\n"
    assert microcuda("run", "--pack", pack, "--", program, ptx, env={"MICROCUDA_THREADS": 1}).stdout == "verified\n"

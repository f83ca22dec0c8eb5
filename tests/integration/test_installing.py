"""The installed tree, its packages, and CMake projects that use it."""

import shutil

import pytest
from harness import BUILD, ROOT, run, with_nvcc_on_path
from packing import MANIFEST, client, contents, inspect, write_ptx

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(User LANGUAGES C)
find_package(MicroCUDA 0.1 REQUIRED)
add_executable(user user.c)
target_link_libraries(user PRIVATE MicroCUDA::cuda_driver MicroCUDA::headers)
microcuda_add_pack(user INPUTS "my kernels.ptx" OUTPUT "the pack" TARGETS host BLOCKS fill=8,4 KEY microcuda.key)
"""


def install(prefix, *options, **run_options):
    return run("cmake", "--install", BUILD, "--prefix", prefix, *options, **run_options)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    install(folder / "made")
    return (folder / "made").rename(folder / "moved")


@pytest.mark.parametrize(
    "routes", ["tree deb", pytest.param("wheel", marks=pytest.mark.full), pytest.param("git", marks=pytest.mark.full)]
)
def test_each_route_runs_a_program(routes, tmp_path):
    run(ROOT / "scripts/test-install", *routes.split(), env={"BUILD": BUILD, "TMPDIR": tmp_path}, timeout=3600)


def test_no_library_searches_the_working_directory(prefix):
    for library in [*(prefix / "lib/microcuda").iterdir(), *(BUILD / "lib").glob("*.so")]:
        for line in run("readelf", "--dynamic", library).stdout.splitlines():
            if "PATH)" in line:
                assert all(folder.startswith(("/", "$ORIGIN")) for folder in line.split("[")[1].split(":")), line


def test_it_becomes_the_system_driver_only_if_asked_and_never_over_another(tmp_path):
    asked = ["--component", "system-driver"]
    assert "without --component" in " ".join(install(tmp_path, *asked, check=False).stderr.split())
    vendors = tmp_path / "lib/libcuda.so.1"
    vendors.parent.mkdir()
    vendors.write_text("NVIDIA's")
    install(tmp_path)
    assert install(tmp_path, *asked, check=False).returncode != 0
    assert vendors.read_text() == "NVIDIA's" and list(tmp_path.glob("lib/lib*")) == [vendors]

    vendors.unlink()
    install(tmp_path, *asked)
    install(tmp_path, *asked)
    ptx = write_ptx(tmp_path / "fill.ptx")
    client(ptx, library="libcuda.so.1", env={"LD_LIBRARY_PATH": tmp_path / "lib"}).assert_filled()


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_projects_pack_follows_its_inputs(generator, prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "user.c").write_text(
        "#include <microcuda/override.h>\nint cuInit(unsigned);\nint main(void) { return cuInit(0); }\n"
    )
    ptx, build, pack = tmp_path / "my kernels.ptx", tmp_path / "build", tmp_path / "build/the pack"
    run(prefix / "bin/microcuda", "pack", "keygen", cwd=tmp_path)
    run("cmake", "-G", generator, "-B", build, tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", env={"CC": "clang-22"})
    for offset in (100, 200):
        write_ptx(ptx, offset)
        assert "Sealing" in run("cmake", "--build", build).stdout
        client(ptx, pack=pack, public_key=tmp_path / "microcuda.pub").assert_filled(offset)
        assert "Sealing" not in run("cmake", "--build", build).stdout
        wait_until_later_than(pack / MANIFEST)
    assert "8,4,1" in inspect(pack)["modules"][0]["kernels"][0]["block_shapes"]
    run(build / "user")


def wait_until_later_than(file):
    """File times are coarse, and build tools take an equal time for no change."""
    clock = file.parent.parent / "clock"
    clock.touch()
    while clock.stat().st_mtime_ns <= file.stat().st_mtime_ns:
        clock.touch()


def test_ranks_exchange_halos_between_device_buffers_from_one_pack(prefix, tmp_path):
    shutil.copytree(ROOT / "examples/halo", tmp_path / "halo")
    env = with_nvcc_on_path(prefix / "bin")
    run("cmake", "-G", "Ninja", "-S", "halo", "-B", "build", cwd=tmp_path, env=env)
    run("cmake", "--build", "build", cwd=tmp_path, env=env)
    pack = tmp_path / "build/halo.pack"
    sealed = contents(pack)

    # Shared memory alone, in a way that a container allows, whatever the user and the number of cores.
    mca = {"plm": "isolated", "pml": "ob1", "btl": "self,vader", "btl_vader_single_copy_mechanism": "none"}
    mca |= {"oob_tcp_if_include": "lo", "if_base_do_not_resolve": 1, "mpi_yield_when_idle": 1}
    env |= {f"OMPI_MCA_{name}": value for name, value in mca.items()}
    env |= {"MICROCUDA_LOG": "info", "MICROCUDA_CACHE_DIR": tmp_path / "cache"}
    for ranks in (1, 7):  # which does not divide the rows
        mpirun = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", ranks]
        result = run(*mpirun, "microcuda", "run", "--pack", pack, "--", "build/halo", cwd=tmp_path, env=env)
        assert result.stdout == f"{ranks} ranks, 20 steps: 0 of 480000 cells differ from the host's\n"
        assert result.stderr.count("from the pack") == ranks
    assert contents(pack) == sealed and not (tmp_path / "cache").exists()

"""Native overrides, loose and sealed."""

import ctypes
import shutil

import numpy as np
import pytest
from harness import BUILD, PTX_HEADER, ROOT, microcuda, python, run
from packing import INVALID_IMAGE, build, client, filled, inspect, write_ptx

# Replaces `fill`, with an offset of its own.
FILL = """
static void run(const McOverrideLaunch *launch, uint64_t first, uint64_t end) {
    for (uint32_t x = 0; x < launch->block.x; ++x)
        (*(uint32_t **)launch->params)[x] = OFFSET + x;
}
MC_OVERRIDE = {.abi_version = ABI, .parameter_bytes = BYTES, .image = IMAGE, .step = {run}};
"""

# Replaces layer(weights, out). Prepare sums four weights, and each of 1,000 blocks stores that sum plus its number.
# The post steps total those into out[1000], double it, and store how often prepare has run in out[1001].
LAYER = """
typedef struct { const uint32_t *weights; uint32_t *out; } Parameters;
#define P ((const Parameters *)launch->params)
static uint32_t preparations;

static McPreparePlan plan(const McOverrideLaunch *launch) { return (McPreparePlan){P->weights, 16, 4}; }
static void prepare(const McOverrideLaunch *launch, void *result) {
    ++preparations;
    *(uint32_t *)result = P->weights[0] + P->weights[1] + P->weights[2] + P->weights[3];
}
static void widen(McOverrideLaunch *launch) { launch->grid = (McDim3){10, 10, 10}; }
static void vanish(McOverrideLaunch *launch) { launch->grid.x = 0; }
static void run(const McOverrideLaunch *launch, uint64_t first, uint64_t end) {
    for (; first < end; ++first)
        P->out[first] = *(const uint32_t *)launch->prepared + first;
}
static void total(const McOverrideLaunch *launch, uint64_t first, uint64_t end) {
    P->out[1000] = 0;
    for (int index = 0; index < 1000; ++index)
        P->out[1000] += P->out[index];
}
static void finish(const McOverrideLaunch *launch, uint64_t first, uint64_t end) {
    P->out[1000] *= 2;
    P->out[1001] = preparations;
}
static const McOverrideStep post[] = {{total}, {finish, vanish}, {finish}};
MC_OVERRIDE = {1, sizeof(Parameters), 0, {run, widen}, plan, prepare, post, 3};
"""


def compile_override(path, source=FILL, **macros):
    macros = {"OFFSET": 500, "ABI": "McOverrideAbiVersion", "BYTES": 8, "IMAGE": 0} | macros
    path.parent.mkdir(exist_ok=True)
    options = ["-shared", "-fPIC", f"-I{ROOT}/include", *[f"-D{name}={value}" for name, value in macros.items()]]
    run("gcc", *options, "-xc", "-", "-o", path, input="#include <microcuda/override.h>\n" + source)
    return path


@pytest.fixture(autouse=True)
def ptx(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_ptx(tmp_path / "fill.ptx")


def test_a_loose_override_is_read_at_each_modules_first_lookup(cuda, ptx, tmp_path, monkeypatch):
    def values(module):
        out = np.zeros(32, np.uint32)
        cuda.launch(cuda.function(module, "fill"), out)
        return out.tolist()

    monkeypatch.setenv("MICROCUDA_NATIVE_DIR", str(tmp_path / "native"))
    modules = [cuda.load(ptx.read_text()) for _ in range(3)]
    assert values(modules[0]) == filled(100)
    for module, offset in zip(modules[1:], (500, 600), strict=True):
        compile_override(tmp_path / "native" / "fill.so", OFFSET=offset)
        assert values(module) == filled(offset)
    assert [values(module) for module in modules] == [filled(100), filled(500), filled(600)]


def test_a_sealed_override_and_who_may_replace_it(ptx, tmp_path):
    build("pack", ptx, "--native", compile_override(tmp_path / "fill.so"))
    client(ptx, pack="pack").assert_filled(500)
    (sealed,) = inspect("pack")["overrides"]
    assert sealed["kernel"] == "fill"

    compile_override(tmp_path / "loose" / "fill.so", OFFSET=600)
    client(ptx, pack="pack", native_dir="loose").assert_filled(600)
    microcuda("pack", "keygen")
    microcuda("pack", "sign", "pack", "--key", "microcuda.key")
    outcome = client(ptx, pack="pack", native_dir="loose", public_key="microcuda.pub")
    outcome.assert_filled(500)
    assert "only signed code may run" in outcome.log

    shutil.copy("loose/fill.so", f"pack/{sealed['path']}")
    client(ptx, pack="pack").assert_refused(INVALID_IMAGE, sealed["path"])


def test_an_override_may_name_its_image(ptx, tmp_path):
    other = write_ptx(tmp_path / "other.ptx", 200)
    build("pack", ptx)
    identity = inspect("pack")["modules"][0]["images"][0]["identity"]
    build("pack", ptx, other, "--native", compile_override(tmp_path / "fill.so", IMAGE=f'"{identity}"'))
    client(ptx, pack="pack").assert_filled(500)
    client(other, pack="pack").assert_filled(200)


@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        ({"BYTES": 16}, "expects 16 bytes"),
        ({"ABI": 99}, "ABI version 99"),
        ({"IMAGE": '"another"'}, "was written for"),
        ({"source": "int unrelated;"}, "does not export"),
        ({"source": "MC_OVERRIDE = {1, 8};"}, "incomplete"),
        (None, "not a whole shared object"),
    ],
)
def test_an_override_that_does_not_fit(ptx, tmp_path, flaw, words):
    file = compile_override(tmp_path / "native" / "fill.so", **flaw or {})
    if not flaw:
        file.write_bytes(file.read_bytes()[:5000])
    outcome = client(ptx, native_dir="native")
    outcome.assert_filled(100)
    assert words in outcome.log and len(outcome.log.splitlines()) == 1
    assert words in build("pack", ptx, "--native", file, check=False).stderr


def test_a_fault_in_an_override_is_the_contexts_error(ptx, tmp_path):
    compile_override(tmp_path / "native" / "fill.so", OFFSET="*(volatile int *)8")
    assert client(ptx, native_dir="native").code == 700


class Layer:
    def __init__(self, cuda):
        self.cuda = cuda
        self.function = cuda.function(
            cuda.load(PTX_HEADER + ".entry layer(.param .u64 w, .param .u64 o) {trap;}"), "layer"
        )
        self.weights = cuda.upload(np.array([1, 2, 3, 4, 99], np.uint32))
        self.out = cuda.upload(np.zeros(1002, np.uint32))

    def launch(self, stream=None):
        arguments = (ctypes.c_void_p * 2)(ctypes.addressof(self.weights), ctypes.addressof(self.out))
        self.cuda.cuLaunchKernel(self.function, 1, 1, 1, 32, 1, 1, 0, stream, arguments, None)

    def set_weight(self, index, value, stream=None):
        self.cuda.cuMemsetD32Async(ctypes.c_uint64(self.weights.value + 4 * index), value, ctypes.c_size_t(1), stream)

    def result(self):
        """The sum of the weights that the last launch used, and how often prepare has run."""
        self.cuda.cuCtxSynchronize()
        out = self.cuda.download(self.out, np.zeros(1002, np.uint32))
        assert out[:1000].tolist() == filled(int(out[0]), 1000) and out[1000] == 2 * out[:1000].sum()
        return out[0], out[1001]


@pytest.fixture
def layer(cuda, tmp_path, monkeypatch):
    monkeypatch.setenv("MICROCUDA_NATIVE_DIR", str(compile_override(tmp_path / "layer.so", LAYER).parent))
    return Layer(cuda)


def test_prepare_runs_again_only_when_its_key_is_rewritten_or_freed(cuda, layer):
    def replace_buffer():
        cuda.cuMemFree_v2(layer.weights)
        cuda.cuMemAlloc_v2(ctypes.byref(layer.weights), ctypes.c_size_t(20))

    for change, expected in [
        (lambda: None, (10, 1)),
        (lambda: None, (10, 1)),
        (lambda: layer.set_weight(4, 0), (10, 1)),  # just past the key
        (lambda: layer.set_weight(3, 14), (20, 2)),
        (lambda: cuda.cuMemcpyHtoD_v2(layer.weights, bytes([11]), ctypes.c_size_t(1)), (30, 3)),
        (lambda: cuda.cuStreamWriteValue32_v2(None, layer.weights, 21, 0), (40, 4)),
        (replace_buffer, (0, 5)),
    ]:
        change()
        layer.launch()
        assert layer.result() == expected


def test_steps_keep_stream_order_in_a_graph(cuda, layer):
    stream, graph, executable = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    cuda.cuStreamCreate(ctypes.byref(stream), 0)
    cuda.cuStreamBeginCapture_v2(stream, 0)
    layer.launch(stream)
    layer.set_weight(0, 91, stream)
    layer.launch(stream)
    layer.launch(stream)
    cuda.cuStreamEndCapture(stream, ctypes.byref(graph))
    cuda.cuGraphInstantiateWithFlags(ctypes.byref(executable), graph, ctypes.c_uint64(0))
    for preparations in (2, 3):
        cuda.cuGraphLaunch(executable, stream)
        assert layer.result() == (100, preparations)


def test_the_example_multiplies_matrices(tmp_path):
    """The sealed kernel only traps, so a right product can have come from the override alone."""
    decoy = tmp_path / "decoy.ptx"
    decoy.write_text(
        PTX_HEADER + ".entry sgemm_naive(.param .u32 n, .param .u64 a, .param .u64 b, .param .u64 c) {trap;}"
    )
    source = """
        import numpy as np
        from harness import Driver
        for n in (1, 16, 67):
            a, b = np.random.default_rng(n).integers(-9, 9, (2, n, n)).astype(np.float32)
            c = np.zeros((n, n), np.float32)
            Driver().run(open("decoy.ptx").read(), "sgemm_naive", np.int32(n), a, b, c, grid=(5, 5), block=(16, 16))
            assert (c == a @ b).all()
    """
    build("pack", decoy)
    assert "returned 719" in python(source, env={"MICROCUDA_PACK": "pack"}, check=False).stderr
    build("pack", decoy, "--native", BUILD / "examples/native/sgemm_naive.so")
    python(source, env={"MICROCUDA_PACK": "pack"})

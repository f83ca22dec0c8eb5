"""Every kind of image, as nvcc and LLVM really make it, through the JIT and from a pack."""

import shutil

import numpy as np
import pytest
from harness import PTX_HEADER, cuda_root, microcuda, python, run
from packing import INVALID_IMAGE, NO_BINARY, build, client, entry, inspect, write_ptx

KERNEL = 'extern "C" __global__ void fill(unsigned *out) { out[threadIdx.x] = OFFSET + threadIdx.x; }\n'

MAIN = """
#include <cstdio>
int main() {
    unsigned *out;
    cudaMallocManaged(&out, 128);
    fill<<<1, 32>>>(out);
    const cudaError_t error = cudaDeviceSynchronize();
    std::printf("%d %u", error, out[31]);
}
"""

LLVM_IR = """
target triple = "nvptx64-nvidia-cuda"
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare float @__nv_exp2f(float)

define ptx_kernel void @fill(ptr %out) {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %zero = lshr i32 %tid, 5
  %six = add i32 %zero, 6
  %exponent = uitofp i32 %six to float
  %power = call float @__nv_exp2f(float %exponent)
  %offset = fptoui float %power to i32
  %value = add i32 %offset, %tid
  %place = getelementptr i32, ptr %out, i32 %tid
  store i32 %value, ptr %place
  ret void
}
"""


def tool(name, *arguments, **options):
    return run(cuda_root() / "bin" / name, *arguments, **options)


@pytest.fixture
def ptx(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_ptx(tmp_path / "fill.ptx")


def assert_runs_both_ways(image, offset=100):
    client(image).assert_filled(offset)
    build("pack", image)
    client(image, pack="pack").assert_filled(offset)


@pytest.mark.parametrize("mode", ["none", "speed", "size"])
def test_fatbins_plain_and_compressed(ptx, mode):
    tool("nvcc", "-fatbin", "-arch=sm_89", f"--compress-mode={mode}", ptx, "-o", "fill.fatbin")
    assert_runs_both_ways("fill.fatbin")


def test_a_fatbin_gives_its_newest_ptx_that_fits(ptx):
    for architecture in (75, 86, 90):
        ptx.with_stem(f"{architecture}").write_text(
            PTX_HEADER.replace("89", f"{architecture}") + entry(offset=architecture)
        )
    tool("fatbinary", "--create=all.fatbin", *[f"--image3=kind=ptx,sm={sm},file={sm}.ptx" for sm in (75, 90, 86)])
    client("all.fatbin").assert_filled(86)


def test_cubins_with_line_information(ptx):
    tool("ptxas", "-arch=sm_89", "-lineinfo", ptx, "-o", "fill.cubin")
    assert_runs_both_ways("fill.cubin")
    tool("fatbinary", "--create=cubin.fatbin", "--image3=kind=elf,sm=89,file=fill.cubin")
    client("cubin.fatbin").assert_filled()


def test_a_cubin_without_ptx_needs_an_alias(ptx):
    tool("ptxas", "-arch=sm_89", ptx, "-o", "a=b.cubin")
    client("a=b.cubin").assert_refused(NO_BINARY, "-lineinfo")
    assert "--alias" in build("pack", "a=b.cubin", check=False).stderr
    build("pack", "a=b.cubin", ptx, "--alias", "a=b.cubin=fill.ptx")
    client("a=b.cubin", pack="pack").assert_filled()
    assert [len(module["images"]) for module in inspect("pack")["modules"]] == [2]


def test_a_truncated_fatbin_is_refused_by_name(ptx):
    tool("fatbinary", "--create=cut.fatbin", "--image3=kind=ptx,sm=89,file=fill.ptx")
    cut = ptx.with_name("cut.fatbin")
    cut.write_bytes(cut.read_bytes()[:-9])
    assert "cut.fatbin: the image is truncated" in build("pack", cut.name, check=False).stderr


def test_ptx_as_editors_save_it(ptx):
    saved = ptx.with_name("saved ü.ptx")
    saved.write_bytes(b"\xef\xbb\xbf" + ptx.read_bytes().replace(b"\n", b"\r\n"))
    assert_runs_both_ways(saved)
    client(ptx, pack="pack").assert_filled()  # as a program that reads it in text mode hands it over


def test_folders_are_searched(ptx, tmp_path):
    nested = write_ptx(tmp_path / "deep" / "er" / "other.ptx", 5)
    (tmp_path / "notes.txt").write_text("not an input")
    shutil.copy(shutil.which("true"), tmp_path)
    build("pack", tmp_path)
    client(ptx, pack="pack").assert_filled()
    client(nested, pack="pack").assert_filled(5)


def test_llvm_ir_with_libdevice(ptx, tmp_path):
    (tmp_path / "kernel.ll").write_text(LLVM_IR)
    run("llvm-as-22", "kernel.ll", "-o", "binary.bc")
    build("pack", "kernel.ll", "binary.bc", "--save-ptx", "made")
    for image in ("kernel.ll", "made/kernel.ptx", "made/binary.ptx"):
        client(image, pack="pack").assert_filled(64)

    (tmp_path / "kernel.ll").write_text(LLVM_IR.replace("lshr", "twirl"))
    assert "kernel.ll:8:11: " in build("pack", "kernel.ll", check=False).stderr


@pytest.mark.parametrize("relocatable", [False, True], ids=["whole", "rdc"])
def test_executables(ptx, tmp_path, relocatable):
    helper = "__device__ unsigned offset() { return 100; }\n"
    kernel = "__device__ unsigned offset();\n" + KERNEL.replace("OFFSET", "offset()")
    (tmp_path / "main.cu").write_text(kernel + MAIN + ("" if relocatable else helper))
    (tmp_path / "helper.cu").write_text(helper)
    sources = ["-rdc=true", "main.cu", "helper.cu"] if relocatable else ["main.cu"]
    tool("nvcc", "-arch=sm_89", "-cudart", "shared", *sources, "-o", "program")
    build("pack", "program")
    assert microcuda("run", "--pack", "pack", "--", "./program").stdout == "0 131"


def test_shared_libraries_and_archives(ptx, tmp_path):
    (tmp_path / "kernel.cu").write_text(KERNEL.replace("OFFSET", "100"))
    tool("nvcc", "-arch=sm_89", "-Xcompiler", "-fPIC", "-c", "kernel.cu", "-o", "kernel.o")
    run("g++", "-shared", "kernel.o", "-o", "libkernel.so")
    run("ar", "rc", "libkernel.a", "kernel.o")
    run("objcopy", "-O", "binary", "--only-section=.nv_fatbin", "kernel.o", "embedded.fatbin")
    for binary in ("libkernel.so", "libkernel.a"):
        build(f"{binary}.pack", binary)
        client("embedded.fatbin", pack=f"{binary}.pack").assert_filled()
    client(ptx, pack="libkernel.a.pack").assert_refused(INVALID_IMAGE, "not in the pack")


FUSABLE = (
    PTX_HEADER
    + """
.visible .entry k(.param .u64 p) {
    .reg .f32 %f<4>;
    .reg .b64 %rd1;
    ld.param.u64 %rd1, [p];
    ld.global.v2.f32 {%f1, %f2}, [%rd1];
    mul.f32 %f3, %f1, %f1;
    add.f32 %f3, %f3, %f2;
    st.global.f32 [%rd1], %f3;
    ret;
}
"""
)


@pytest.mark.parametrize("how", ["default", "fatbin option", "switch"])
def test_fusion_can_be_turned_off(ptx, how):
    ptx.write_text(FUSABLE)
    tool(
        "nvcc",
        "-fatbin",
        "-arch=sm_89",
        f"--fmad={'false' if how == 'fatbin option' else 'true'}",
        ptx,
        "-o",
        "k.fatbin",
    )
    source = """
        import numpy as np
        from harness import Driver
        data = np.array([1 + 2**-12, -1 - 2**-11], np.float32)
        Driver().run(open("k.fatbin", "rb").read(), "k", data, block=1)
        print(data[0])
    """
    result = python(source, env={"MICROCUDA_FMAD": 0} if how == "switch" else {})
    assert np.float32(result.stdout) == (2**-24 if how == "default" else 0)

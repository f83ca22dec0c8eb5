"""PTX as its many producers write it, and the parts of the language that the recorded suite leaves out."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest
from harness import PTX_HEADER, CudaError, cuda_root, python, run

LANES = np.arange(32, dtype=np.uint32)


def kernel(body, declarations="", header=PTX_HEADER):
    """Each thread starts with its index in %t and the address of its word in %a, and stores %out there."""
    return f"""{header}{declarations}
        .visible .entry k(.param .u64 words) {{
            .reg .pred %p<4>; .reg .b32 %t, %out, %r<8>; .reg .b64 %a, %d<4>; .reg .f32 %f<4>;
            ld.param.u64 %a, [words];
            mov.u32 %t, %tid.x;
            mad.wide.u32 %a, %t, 4, %a;
            {body}
            st.global.b32 [%a], %out;
            ret;
        }}"""


def results(device, ptx, threads=32, **shape):
    words = np.arange(threads, dtype=np.uint32)
    device.run(ptx, "k", words, block=threads, **shape)
    return words.tolist()


def test_clang_and_triton_dialects(device):
    ptx = f"""{PTX_HEADER}
        .extern .shared .align 16 .b8 global_smem[];
        .visible .entry k(.param .u64 .ptr .align 1 p) .reqntid 32, 1, 1 {{
            .reg .pred %p<3>; .reg .b32 %r<3>; .reg .b64 %rd<2>;
            ld.param.b64 %rd1, [p];
            mov.u32 %r2, %tid.x;
            mad.wide.u32 %rd1, %r2, 4, %rd1;
            mov.pred %p1, -1;
            mov.pred %p2, 0;
            @%p1 ld.global.b32 {{ %r1 }}, [ %rd1 + 0 ];
            @%p2 ld.global.b32 {{ %r1 }}, [ %rd1 + 0x10000000000 ];
            add.s32 %r1, %r1, 100;
            @%p1 st.global.b32 [ %rd1 + 0 ], {{ %r1 }};
            ret;
        }}"""
    assert results(device, ptx) == (LANES + 100).tolist()


def test_debug_output_changes_nothing(cuda):
    ptx = kernel(
        """.loc 1 3 0
        $L__func_begin0:
        .loc 2 9 5, function_name $L__info_string0+2, inlined_at 1 3 0
        .pragma "nounroll";
        mul.lo.u32 %out, %t, 3;""",
        header=".version 8.7\n.target sm_89, debug\n.address_size 64\n",
    )
    ptx += """
        .file 1 "C:\\\\my dir\\\\k.cu", 1700000000, 512
        .file 2 "/usr/include/é.h"
        .section .debug_abbrev { .b8 1 }
        .section .debug_info { .b32 .debug_abbrev .b64 $L__func_begin0+4 .b32 $L__end-$L__start $L__end: .b8 -1, 2 }
        .section .debug_str { $L__info_string0: .b8 95, 0 }
        .section .debug_loc { }"""
    assert results(cuda, ptx) == (LANES * 3).tolist()


def test_text_as_editors_save_it(cuda):
    ptx = "\ufeff// größe ✓\n" + kernel("add.u32\t%out,/* 注 */%t,1;")
    assert results(cuda, ptx.replace("\n", "\r\n")) == (LANES + 1).tolist()


def test_optional_parts_combine_freely(cuda):
    body = """
        .reg .f64 %g;
        and.b64 %d0, %a, -16;
        ld.volatile.v4.f32 {%f0, %f1, %f2, %f3}, [%d0];
        ld.param.u64 %d1, [words];
        ldu.u32 %r0, [%d1+20];
        bar.sync 0;
        div.rp.f64 %g, 1.0, 3.0;
        mov.b64 {%r1, _}, %g;
        mov.b32 %r2, %f3;
        mad.lo.u32 %out, %r0, %r2, %r1;"""
    assert results(cuda, kernel(body)) == (5 * (LANES | 3) + 0x55555556).tolist()


def test_one_precise_error_reaches_the_log(cuda):
    log = ctypes.create_string_buffer(4096)
    options = (ctypes.c_int * 2)(5, 6)  # CU_JIT_ERROR_LOG_BUFFER and its size
    values = (ctypes.c_void_p * 2)(ctypes.addressof(log), len(log))
    ptx = PTX_HEADER + ".entry k() {\n.reg .b32 a, b;\n  frob.b32 {a, b}, a;\nalso.wrong;\n}"
    assert cuda.lib.cuModuleLoadDataEx(ctypes.byref(ctypes.c_void_p()), ptx.encode(), 2, options, values) == 218
    assert log.value.decode().strip().endswith(":6:3: unknown instruction 'frob.b32'")
    assert "also" not in log.value.decode()


def test_what_is_left_out_fails_only_its_kernel(cuda):
    declarations = ".extern .func cudaDeviceSynchronize(); .entry nested() { call cudaDeviceSynchronize; }"
    ptx = kernel("mov.u32 %out, 7;", declarations)
    assert results(cuda, ptx) == [7] * 32
    with pytest.raises(CudaError) as refusal:
        cuda.function(cuda.load(ptx), "nested")
    assert refusal.value.code == 801


@pytest.mark.parametrize("alignment", [1 << 10, 1 << 22])
def test_a_variable_is_aligned_as_declared(cuda, alignment):
    body = f"""mov.u64 %d0, x; ld.u32 %r1, [%d0];
        cvt.u32.u64 %r0, %d0; rem.u32 %r0, %r0, {alignment}; add.u32 %out, %r0, %r1;"""
    assert results(cuda, kernel(body, f".global .align {alignment} .u32 x = 7;")) == [7] * 32


def test_early_versions(cuda):
    ptx = """.version 1.4
        .target sm_10, map_f64_to_f32
        .reg .u32 %ra<3>;
        .local .u32 spill;
        .func (.reg .u32 %low, .reg .u32 %high) halves(.reg .u32 %x) {
            and.b32 %low, %x, 3; shr.u32 %high, %x, 2; ret;
        }
        .entry k(.param .u64 words) {
            .reg .u16 %rh; .reg .u64 %rd<2>;
            mov.u16 %rh, %tid.x;
            cvt.u32.u16 %ra0, %rh;
            st.local.u32 [spill], %ra0;
            call (%ra1, %ra2), halves, (%ra0);
            ld.local.u32 %ra0, [spill];
            mad24.lo.u32 %ra1, %ra1, 100, %ra2;
            ld.param.u64 %rd0, [words];
            mul.wide.u32 %rd1, %ra0, 4;
            add.u64 %rd0, %rd0, %rd1;
            st.global.u32 [%rd0+0], %ra1;
            exit;
        }"""
    assert results(cuda, ptx) == (LANES % 4 * 100 + LANES // 4).tolist()


def test_array_subscripts_and_vector_variables(cuda):
    declarations = ".const .u32 squares[] = {0, 1, 4, 9, 16}; .global .v2 .u32 pairs[2] = {{1, 2}, {3, 4}};"
    body = """
        .reg .v2 .u32 %v;
        and.b32 %r0, %t, 3;
        ld.const.u32 %r1, squares[%r0 + 1];
        mov.u32 %r2, squares[2];
        ld.const.u32 %r2, [%r2];
        ld.global.v2.u32 %v, pairs[1];
        mad.lo.u32 %out, %r1, %v.x, %r2;
        add.u32 %out, %out, %v.y;"""
    assert results(cuda, kernel(body, declarations)) == (3 * (LANES % 4 + 1) ** 2 + 8).tolist()


def test_packed_pointers_in_an_initialiser(device):
    masks = ", ".join(f"{0xFF << 8 * byte:#x}(generic(numbers) + 4)" for byte in range(8))
    declarations = f".global .u32 numbers[2] = {{5, 77}}; .global .align 8 .u8 pointer[8] = {{{masks}}};"
    assert results(device, kernel("ld.global.u64 %d0, [pointer]; ld.u32 %out, [%d0];", declarations)) == [77] * 32


def test_large_and_variadic_arguments(device):
    declarations = """
        .func (.param .align 4 .b8 result[400]) swap(.param .align 4 .b8 big[400], .param .align 4 .b8 rest[]) {
            .reg .b32 a, b; .reg .b64 address;
            mov.u64 address, big;
            ld.local.b32 a, [address+396];
            ld.param.b32 b, [rest+4];
            st.param.b32 [result], a;
            st.param.b32 [result+396], b;
        }"""
    body = """
        .param .align 4 .b8 big[400], rest[8], result[400];
        st.param.b32 [big+396], %t;
        st.param.b32 [rest+4], 1000;
        call (result), swap, (big, rest);
        ld.param.b32 %r0, [result];
        ld.param.b32 %r1, [result+396];
        add.u32 %out, %r0, %r1;"""
    assert results(device, kernel(body, declarations)) == (LANES + 1000).tolist()


CALLEES = """
    .func (.param .align 8 .b8 y[8]) twice(.param .align 8 .b8 x[8]) {
        .reg .b32 a; ld.param.b32 a, [x+4]; add.u32 a, a, a; st.param.b32 [y+4], a;
    }
    .func (.param .align 2 .b8 y[8]) next(.param .align 4 .b8 x[8]) {
        .reg .b32 a; ld.param.b32 a, [x+4]; add.u32 a, a, 1; st.param.b16 [y+4], a; st.param.b16 [y+6], 0;
    }
    .func (.param .align 2 .b8 y[8]) successor(.param .align 4 .b8 x[8]);
    .alias successor, next;
    .global .u64 table[2] = {twice, successor};"""


@pytest.mark.parametrize("targets", ["table", "listed", "prototype"])
def test_indirect_calls(cuda, targets):
    body = f"""
        .param .align 4 .b8 x[8], y[8];
        listed: .calltargets twice, next;
        prototype: .callprototype (.param .align 4 .b8 _[8]) _ (.param .align 4 .b8 _[8]);
        and.b32 %r0, %t, 1;
        ld.global.u64 %d0, table[%r0];
        st.param.b32 [x+4], %t;
        call (y), %d0, (x), {targets};
        ld.param.b32 %out, [y+4];"""
    assert results(cuda, kernel(body, CALLEES)) == np.where(LANES % 2, LANES + 1, LANES * 2).tolist()


def test_a_call_to_no_function_fails_the_launch():
    source = "import harness, numpy, sys; harness.Driver().run(sys.argv[1], 'k', numpy.zeros(32))"
    child = python(source, kernel("prototype: .callprototype _ (); call %a, prototype;"), check=False)
    assert "called through a pointer to no function" in child.stderr
    assert "CudaError" in child.stderr


def test_address_of_a_kernel_parameter(cuda):
    declarations = """
        .func (.reg .u32 y) low(.reg .u64 x) {
            .reg .pred p; isspacep.param p, x; ld.u32 y, [x]; @!p mov.u32 y, 0;
        }"""
    body = """
        cvta.param.u64 %d0, words;
        call (%r0), low, (%d0);
        cvta.to.param.u64 %d1, %d0;
        ld.param.u32 %r1, [%d1];
        cvt.u32.u64 %r2, %a;
        sub.u32 %out, %r2, %r0;
        sub.u32 %r1, %r2, %r1;
        add.u32 %out, %out, %r1;"""
    assert results(cuda, kernel(body, declarations)) == (LANES * 8).tolist()


def test_shared_memory_sizes_and_the_reserved_area(cuda):
    body = """
        .shared .b32 own[33];
        mov.u32 %r0, %reserved_smem_offset_1;
        mad.lo.u32 %r0, %t, 4, %r0;
        st.shared.b32 [%r0], %t;
        st.shared.b32 own[%t], 1000;
        bar.sync 0;
        ld.shared.b32 %r1, [%r0];
        mov.u32 %r2, %total_smem_size;
        add.u32 %out, %r1, %r2;"""
    assert results(cuda, kernel(body), shared=200) == (LANES + 384).tolist()


@pytest.mark.parametrize("poll", ["ld.shared.cv.u32 %out, [flag];", "nanosleep.u32 20; ld.shared.u32 %out, [flag];"])
def test_old_ways_to_poll_make_progress(cuda, poll):
    body = f"""
        .shared .u32 flag;
        st.shared.u32 [flag], 0;
        bar.sync 0;
        setp.eq.u32 %p0, %t, 63;
        @%p0 st.volatile.shared.u32 [flag], 9;
        WAIT: {poll}
        setp.eq.u32 %p1, %out, 0;
        @%p1 bra WAIT;"""
    assert results(cuda, kernel(body), threads=64) == [9] * 64


def test_clocks_advance(cuda):
    body = """
        mov.u64 %d0, %globaltimer;
        mov.u64 %d1, %clock64;
        WAIT: mov.u64 %d2, %clock64;
        sub.u64 %d2, %d2, %d1;
        setp.lt.u64 %p0, %d2, 100000;
        @%p0 bra WAIT;
        mov.u64 %d3, %globaltimer;
        set.gt.u32.u64 %out, %d3, %d0;"""
    assert results(cuda, kernel(body)) == [0xFFFFFFFF] * 32


def test_shuffles_and_votes_without_sync(cuda):
    body = """
        shfl.bfly.b32 %r0, %t, 1, 31;
        setp.lt.u32 %p0, %t, 4;
        vote.ballot.b32 %r1, %p0;
        add.u32 %out, %r0, %r1;"""
    ptx = kernel(body, header=".version 4.3\n.target sm_35\n.address_size 64\n")
    assert results(cuda, ptx) == ((LANES ^ 1) + 15).tolist()


@pytest.mark.full
@pytest.mark.parametrize("options", ["-lineinfo", "-G", "-rdc=true"])
def test_what_nvcc_makes_of_cpp(cuda, tmp_path, options):
    source = Path(__file__).parent / "programs" / "language.cu"
    run(cuda_root() / "bin" / "nvcc", "-ptx", "-arch=sm_89", options, source, "-o", tmp_path / "language.ptx")
    module = cuda.load((tmp_path / "language.ptx").read_text())
    wrong = []
    for name in re.findall(r"^KERNEL\((\w+)\)", source.read_text(), re.MULTILINE):
        words = np.arange(256, dtype=np.uint32)
        pointer = cuda.upload(words)
        arguments = ctypes.pointer(ctypes.pointer(pointer))
        cuda.cuLaunchCooperativeKernel(cuda.function(module, name), 2, 1, 1, 128, 1, 1, 0, None, arguments)
        if not (cuda.download(pointer, words) == 1).all():
            wrong.append(name)
    assert not wrong

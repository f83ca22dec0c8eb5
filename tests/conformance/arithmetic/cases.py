"""Arithmetic that the ISA suite leaves out: fusion, corners where the hardware departs from the manual, and layouts.

    ../isa/run.py --cases . --lib path/to/libcuda.so.1

The outputs in expected/ were recorded with `--record` on an H200, which has the H100's processor.
"""

import dataclasses
import re

from suite import expand
from tables import ELEMENT_BITS, Table, vector
from values import FORMATS, KINDS, Kind, floating, packed, word

t = Table("arithmetic")
op = t.op
ROUND, FTZ, SAT = "{.rn,.rz,.rm,.rp}", "{,.ftz}", "{,.sat}"


def near(name, centre):
    """Values within four ulps of `centre` or its negation."""
    fmt = FORMATS[name]
    return dataclasses.replace(
        floating(name), edges=(), random=lambda r: fmt.encode(centre) + r.between(-4, 4) | r.bits(1) * fmt.sign
    )


def moderate(name):
    """Values of like size that use every digit, so that sums of products round."""
    fmt = FORMATS[name]
    size = max(fmt.width, 32)

    def one(r):
        return r.bits(1) * fmt.sign | fmt.bias + r.between(-2, 1) << fmt.mantissa | r.bits(fmt.mantissa)

    register = name if fmt.width == size else "b32"
    return Kind(size // 8, register, lambda r: sum(one(r) << s for s in range(0, size, fmt.width)), format=fmt)


for name in ("f16", "f32", "f64"):
    fmt = FORMATS[name]
    KINDS[f"{name}.one"] = near(name, 1)
    KINDS[f"{name}.least"] = near(name, 2.0 ** (1 - fmt.bias))
    KINDS[f"{name}.most"] = near(name, fmt.decode(fmt.inf - 6))
    KINDS[f"{name}x2.moderate" if name == "f16" else f"{name}.moderate"] = moderate(name)
KINDS["f64.tiny"] = dataclasses.replace(
    floating("f64"),
    edges=(),
    random=lambda r: FORMATS["f64"].encode(2.0**-126) + r.between(-20, 8) * 2**27 + r.between(-1, 1) | r.bits(1) << 63,
)
KINDS["s32.limit"] = word(lambda r: r.pick((0x7FFFFFFF, 0x80000000)) + r.between(-300, 300))
KINDS["tf32.dirty"] = word(lambda r: KINDS["tf32.exact"].random(r) | r.bits(13))
KINDS["sparse.unordered"] = packed(4, (1, 2, 3, 4, 6, 7, 8, 9, 11, 12, 13, 14))

t.family = "fusion"
M, N = "mul.$T %m, a0, a1;", "mul.$T %n, a2, a3;"
EFFECT = "atom.global.add.u32 r1, [gp], 1; nanosleep.u32 1;"
for tag, body in {
    "left": f"{M} add.$T d0, %m, a2",
    "right": f"{M} sub.$T d0, a2, %m",
    "negated": f"{M} neg.$T %m, %m; sub.$T d0, %m, a2",
    "stored": "mul.$T d1, a0, a1; add.$T d0, d1, a2",
    "two-sums": f"{M} add.$T d0, %m, a2; sub.$T d1, %m, a3",
    "two-products": f"{M} {N} sub.$T d0, %n, %m",
    "rounded-product": "mul.rn.$T %m, a0, a1; add.$T d0, %m, a2",
    "rounded-sum": f"{M} add.rn.$T d0, %m, a2",
    "f32 left-stored": f"mul.$T d1, a0, a1; {N} add.$T d0, d1, %n",
    "f32 left-shared": f"{M} {N} add.$T d0, %m, %n; add.$T d1, %m, a2",
    "f32 right-shared": f"{M} {N} add.$T d0, %n, %m; add.$T d1, %m, a2",
    "f32 shared-first": f"{M} {N} add.$T d1, %m, a2; add.$T d0, %m, %n",
    "f32 butterfly": f"{M} {N} add.$T d0, %m, %n; sub.$T d1, %m, %n",
    "f32 crossed": f"{M} {N} add.$T d0, %m, %n; sub.$T d1, %n, %m",
    "f32 also-factor": f"{M} add.$T d0, %m, a2; mul.$T d1, %m, a3",
    "f32 also-addend": f"{M} add.$T d0, %m, a2; fma.rn.$T d1, a2, a3, %m",
    "f32 unused": f"{M} add.$T d0, %m, a2; mul.$T %n, %m, a3",
    "f32 absolute": f"{M} abs.$T %m, %m; add.$T d0, %m, a2",
    "f32 moved": f"{M} mov.b32 r1, %m; mov.b32 %n, r1; add.$T d0, %n, a2",
    "f32 flushed": "mul.ftz.$T %m, a0, a1; add.ftz.$T d0, %m, a2",
    "f32 half-flushed": "mul.ftz.$T %m, a0, a1; add.$T d0, %m, a2",
    "f32 saturated-sum": f"{M} add.sat.$T d0, %m, a2",
    "f32 saturated-product": "mul.sat.$T %m, a0, a1; add.$T d0, %m, a2",
    "f32 barrier": f"{M} bar.sync 0; add.$T d0, %m, a2",
    "f32 guarded-sum": f"{M} mov.$T d0, a3; @a4 add.$T d0, %m, a2",
    "f32 guarded-product": f"mov.$T %m, a3; @a4 {M} add.$T d0, %m, a2",
    "f32 guarded-store": f"{M} @a4 st.global.$T [gp], a3; add.$T d0, %m, a2",
    "f32 past-branch": f"{M} @a4 bra DONE; {EFFECT} DONE: add.$T d0, %m, a2",
    "f32 in-branch": f"{M} mov.$T d0, a3; @a4 bra DONE; add.$T d0, %m, a2; {EFFECT} DONE: bar.warp.sync -1",
    "f32 past-label": f"{M} bra.uni NEXT; NEXT: add.$T d0, %m, a2",
}.items():
    *only, tag = tag.split()
    for name in only or ("f32", "f64", "f16x2"):
        signature = f"{'$T ' * (1 + ('d1' in body))}= {'$T.moderate ' * 4} pred"
        op(f"mul.{name}", signature, f".reg .{KINDS[name].register} %m, %n; {body}", tag, count=128)

t.family = "nan"
for tag, body in {
    "stored": "add.rn.f32 d0, a0, a1",
    "integer": "mul.rn.f32 d0, a0, a1; mov.b32 r1, d0; xor.b32 r1, r1, 0x1234; mov.b32 d0, r1",
    "selected": "add.rn.f32 d0, a0, a1; selp.f32 d0, d0, a1, a2",
    "guarded": "mov.f32 d0, a1; @a2 sqrt.rn.f32 d0, a0",
    "signed": "div.rn.f32 d0, a0, a1; copysign.f32 d0, a1, d0",
    "looped": """mov.f32 d0, a0; and.b32 r1, tx, 3; AGAIN: setp.eq.u32 p1, r1, 0; @p1 bra DONE;
        fma.rn.f32 d0, d0, a1, a1; sub.u32 r1, r1, 1; bra AGAIN; DONE: bar.warp.sync -1""",
    "halves": "mov.b32 r1, a0; mov.b32 r2, a1; add.rn.f16x2 r1, r1, r2; mov.b32 d0, r1",
    "as-halves": "add.rn.f32 d0, a0, a1; mov.b32 r1, d0; neg.bf16x2 r1, r1; mov.b32 d0, r1",
}.items():
    op("f32", "f32 = f32 f32 pred", body, tag, exact_nan=True)
op(f"{{abs,neg}}{FTZ}.f32 cvt.rni.f32.f32 cvt.ftz.f32.f32", "f32 = f32", exact_nan=True, count=128)
op("{min,max}.{f32,f16,bf16x2} mul.f16", "$T = $T $T", exact_nan=True)
t.convert("cvt.rn.{f16,bf16,f16x2}.f32 cvt.{f32,f64}.f16 cvt.rn.{f16,f32}.f64 cvt{,.ftz}.f64.f32", exact_nan=True)
t.convert("cvt.rna{,.satfinite}.tf32.f32", exact_nan=True)

t.family = "rounding"
for size in ("least", "most"):
    factors = f"$T = $T.{size} $T.one"
    op(f"{{mul,div}}{ROUND}{{.ftz.f32,.f64}} mul.ftz.f16", factors, tag=size, count=128)
    op(f"fma{ROUND}{{.ftz.f32,.f64}} fma.rn.ftz.f16", f"{factors} $T", tag=size, count=128)
op(f"cvt{ROUND}.ftz.f32.f64", "f32 = f64.tiny", tag="least", count=256)
t.convert("cvt.{rm,rp}.ftz.f16.f32 cvt.rz.relu.satfinite.{f16,bf16}.f32 cvt.rpi.ftz.sat.{s8,u64}.f32", undefined=None)
for tag, constants in (("expf", "252.0, 12582913.0"), ("negative", "-0.3, 1.0")):
    op("fma.rm.f32", "f32 = f32", f"cvt.sat.f32.f32 d0, a0; $OP d0, d0, {constants}", tag)
op(
    "add.ftz.f32",
    "f32 = f32.least f32.least pred",
    "$OP d0, a0, a1; selp.f32 d0, d0, 1e-40, a2; $OP d0, d0, a1",
    "chain",
)

t.family = "integer"
WORDS = "$T $T = $T $T $T $T"
op("addc.cc.u{32,64}", WORDS, "sub.cc.$T d0, a2, a3; $OP d0, a0, a1; addc.$T d1, 0, 0", "after-sub", count=256)
op("subc.cc.u{32,64}", WORDS, "add.cc.$T d0, a2, a3; $OP d0, a0, a1; subc.$T d1, 0, 0", "after-add", count=256)
op("bfe.{s,u}{32,64}", "$T = $T shift shift", tag="large")
op("bfi.b{32,64}", "$T = $T $T shift shift", tag="large")
op("fns.b32", "b32 = b32 lane shift", tag="far")

# A sample that is coprime to the period of every modifier, so that each meets each.
t.family = "video"
first, S = len(t.forms), "{u,s}32"
PLAIN = ["d0, a0, a1", "d0, a0.b1, a1.h1", "d0.b1, a0.h0, a1.b3, a2", "d0.h0, a0, a1, a2", "d0.h1, a0, a1, a2"]
THREE = ["d0, a0, a1, a2", "d0, a0.h1, a1.b0, a2"]
for pattern, second in (
    (f"{{vadd,vsub,vabsdiff,vmin,vmax}}.{S}.{S}.{S}{SAT}", "b32"),
    (f"{{vshl,vshr}}.{S}.{S}.u32{SAT}.{{clamp,wrap}}", "shift"),
    (f"vset.{S}.{S}.{{lt,eq,ge}}", "b32"),
):
    t.operands(pattern, f"b32 = b32 {second} b32", PLAIN, count=128)
    t.operands(pattern + ".{add,min,max}", f"b32 = b32 {second} b32", THREE, count=128)
VIDEO = "b32 = b32 b32 b32"
t.operands(f"vmad.{S}.{S}.{S}{{,.po}}{SAT}{{,.shr7,.shr15}}", VIDEO, THREE, count=128)
t.operands(f"vmad.{S}.{S}.{S}{SAT}{{,.shr7}}", VIDEO, ["d0, -a0, a1, a2", "d0, a0.b3, a1.h1, -a2"], count=128)
t.forms[first:] = t.forms[first::13]

t.family = "matrix"
MMA, SPARSE = "mma.sync.aligned", "mma.sp::ordered_metadata.sync.aligned"


def variants(pattern, tag, old="", new="", selector=0):
    """The forms of `pattern`, with operands of kind `new` in place of `old`, and another sparsity selector."""
    first = len(t.forms)
    t.mma(pattern)
    for form in t.forms[first:]:
        form.name += f"-{tag}"
        form.ins = tuple(new if kind == old else kind for kind in form.ins)
        form.body = re.sub(r", 0$", f", {selector}", form.body)


t.mma(f"""{MMA}.m8n8k4.col.row.f32.f16.f16.f16 {SPARSE}.m16n8k128.row.col.s32.s4.u4.s32
    {SPARSE}.m16n8k64.row.col.f32.e4m3.e5m2.f32""")
t.mma(f"{MMA}.m16n8k64.row.col.satfinite.s32.u4.s4.s32 {SPARSE}.m16n8k64.row.col.satfinite.s32.s4.s4.s32", "s32.limit")
variants(f"{SPARSE}.{{m16n8k32.row.col.f32.bf16.bf16.f32,m16n8k32.row.col.s32.u8.s8.s32}}", "second", selector=1)
variants(f"{SPARSE}.{{m16n8k16.row.col.f16.f16.f16.f16,m16n8k8.row.col.f32.tf32.tf32.f32}}", "fourth", selector=3)
variants("mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "unordered", "sparse", "sparse.unordered")
variants(f"{MMA}.m8n8k4.row.col{{,.rm}}.f64.f64.f64.f64", "inexact", "f64.exact", "f64.moderate")
variants(f"{MMA}.m16n8k8.row.col.f32.tf32.tf32.f32", "low-bits", "tf32.exact", "tf32.dirty")
for text in expand("""{a,b}.{row,col}.{m16n16k16.f16,m32n8k16.bf16,m8n32k16.s8,m16n16k8.tf32} a.row.m8n8k32.s4
    b.col.m8n8k128.b1 c.{row,col}.{m16n16k16.f32,m32n8k16.s32,m8n32k16.f16}"""):
    matrix, _, shape, name = text.split(".")
    m, n, k = map(int, re.findall(r"\d+", shape))
    count = {"a": m * k, "b": n * k, "c": m * n}[matrix] * ELEMENT_BITS[name] // 1024
    count = 8 if name == "f16" and matrix != "c" else count
    body = f"""mov.u32 r1, {256 if name == "b1" else 64}; cvta.global.u64 q1, src;
        wmma.load.{matrix}.sync.aligned.{text[2:]} {vector("d", 0, count)}, [q1], r1"""
    t.add(f"wmma.load.{text}", body, ["b32"] * count, ["bits"] * 16, count=128)

CASES = t.forms

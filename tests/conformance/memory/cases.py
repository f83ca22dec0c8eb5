"""Corners of operands, memory, calls and warp collectives, for `isa/run.py --cases memory`.

Recorded on an H100 with driver 580.178.04. Two forms are not here, because the hardware departs from the manual and we
follow the manual: ptxas does not pad an inner list of an initialiser that is too short, and `st.f32` of a .b64
register converts the integer to a float instead of cutting it.
"""

from tables import Table, vector

t = Table("corners")
op = t.op

t.family = "operand"
op("mov.b64", "b64 b64 b64 =", "$OP d0, -1U >> 3; $OP d1, (5 - 7) * 3 / 4 + (-9 % 5); $OP d2, -16 >> 2", "constants")
op("mov.b64", "b64 b64 b64 =", "$OP d0, 1 << 64; $OP d1, -1 >> 70; $OP d2, ~0 > 0 ? 017 : 0b11", "shifts")
op("mov.f32", "f32 f32 f32 =", "$OP d0, 0.1; $OP d1, 1e-45; $OP d2, 0d3FF0000010000001", "constants", exact_nan=True)
op("mov.f64", "f64 f64 =", "$OP d0, 0f3DCCCCCD; $OP d1, 1.0 / 3.0 - 0.25", "constants")
op("mov.b16 mov.s16", "b16 b16 =", "$OP d0, 0x12345; $OP d1, -70000", "cut")
op("mov.b64", "b64 b64 = b32", "$OP d0, {a0, -1}; $OP d1, {0f3F800000, a0}", "constant-element")
op("mov.pred", "pred pred pred = pred", "$OP d0, 2; $OP d1, !a0; $OP d2, 0", "constants")
op("mov.u32", "u32 = bits", "$OP d0, a0+4", "offset")
op("mov.v4.u32", "u32 u32 u32 u32 =", f"$OP {vector('d', 0, 4)}, %ntid", "special")
op(
    "mov.b128",
    "b64 b32 b32 = b64 b64",
    ".reg .b128 %w; $OP %w, {a0, a1}; $OP {_, d0}, %w; $OP {d1, d2, _, _}, %w",
    count=128,
)
TABLE = ".global .u32 grid[][4] = {{1, 2}, {3}, {4, 5, 6, 7}}; .const .s16 row[6] = {-1, 2, -3, 4, -5};"
op("ld.const.s16", "s32 s32 = lane", "and.b32 r1, a0, 3; $OP d0, row[2]; $OP d1, row[r1+1]", "subscript", module=TABLE)
op("ld.const.s16", "s32 =", "mov.u64 q1, row[3]; $OP d0, [q1]", "address-of-element", module=TABLE)
op("ld.const.s16", "s32 =", "mov.u32 r1, row; $OP d0, [r1+4]", "address32", module=TABLE)
op(
    "ld.const.s16",
    "s32 =",
    "ld.global.u64 q1, [link]; $OP d0, [q1]",
    "initialiser",
    module=TABLE + ".global .u64 link = row + 2;",
)

t.family = "space"
op("isspacep.{global,param}", "pred =", "cvta.const.u64 q1, row; $OP d0, q1", "constant", module=TABLE)
op("isspacep.{global,const,param,shared,local}", "pred =", "cvta.param.u64 q1, k_dst; $OP d0, q1", "parameter")
op("isspacep.{global,const,param,shared,local}", "pred =", "sub.u64 q1, src, src; $OP d0, q1", "null")
op("isspacep.{global,const}", "pred =", "cvta.global.u64 q1, grid; $OP d0, q1", "variable", module=TABLE)
op("ld.param.u64", "pred =", "mov.u64 q1, k_src; $OP q2, [q1+8]; setp.eq.u64 d0, q2, dst", "indirect")
op("ld.local.b32", "b32 = bits", "cvt.u32.u64 r1, lp; st.local.b32 [r1+8], a0; $OP d0, [lp+8]", "address32")
op("ld.shared.b32", "b32 = bits", "st.shared.b32 [sp], a0; add.u64 q1, sp, 0x100000000; $OP d0, [q1]", "high-bits")
op("ld.b32", "b32 = bits", ".local .b32 own; st.local.b32 [own], a0; $OP d0, [own]", "named-local")
op("mov.u32", "u32 =", "st.shared.b32 [sp], 0; $OP d0, %total_smem_size", "total_smem_size")

t.family = "access"
t.load("global local", "f32 b32 b16", "b64")
t.load("global shared generic-mixed", "s8 v2.u16 v4.b32 v2.f64", modifiers=".volatile")
t.store("global shared generic-mixed", "u8 v2.u16 v4.b32 v2.f64", modifiers=".volatile")
t.store("global", "b32", "b64")
for order in ("", ".relaxed.gpu"):
    op(
        f"ld{order}.global.b128",
        "b64 b64 = b64 b64",
        f".reg .b128 %w; mov.b128 %w, {{a0, a1}}; st{order}.global.b128 [gp], %w;$OP %w, [gp]; mov.b128 {{d1, d0}}, %w",
        count=128,
    )
t.atomic("generic-global generic-shared", "red", "add.{f32,f64,noftz.f16,noftz.f16x2} inc.u32 min.s64")
t.atomic("generic-mixed", "atom", "add.noftz.f16")

t.family = "collective"
op("shfl.sync.{up,down,bfly,idx}.b32", "b32 pred = bits bits bits", "$OP d0|d1, a0, a1, a2, -1", "wild")
op("vote.sync.uni.pred vote.sync.all.pred", "pred = pred vote16", "@a0 exit; $OP d0, a1, -1", "exited")
op("match.all.sync.b32", "b32 pred = pred run24", "@a0 exit; $OP d0|d1, a1, -1", "exited")
op("match.any.sync.b32", "b32 = pred few32", "@a0 exit; $OP d0, a1, -1", "exited")
op("redux.sync.{add,min}.s32", "s32 = pred s32", "@a0 exit; $OP d0, a1, -1", "exited")
op(
    "vote.sync.ballot.b32",
    "b32 = pred pred",
    "mov.b32 d0, 0; vote.sync.ballot.b32 r1, a0, -1; @a0 $OP d0, a1, r1",
    "guard",
)
op("activemask.b32", "b32 = pred", "mov.b32 d0, 0; @a0 $OP d0", "guard")
op("bar.red.popc.u32", "u32 = pred pred", "@a0 exit; $OP d0, 0, a1", "exited")
op("bar.red.and.pred", "pred = pred", "@a0 exit; $OP d0, 0, !a0", "exited")

t.family = "mbarrier"
INIT = "mbarrier.init.shared.b64 [sp], 2;"
op(
    "mbarrier.test_wait.parity.shared.b64",
    "pred pred pred pred =",
    f"{INIT} $OP d0, [sp], 0; $OP d1, [sp], 1; mbarrier.arrive.shared.b64 _, [sp];"
    "mbarrier.arrive.shared.b64 _, [sp]; $OP d2, [sp], 0; $OP d3, [sp], 1",
)
op(
    "mbarrier.arrive_drop.shared.b64",
    "pred pred u32 =",
    "mbarrier.init.shared.b64 [sp], 4; mbarrier.arrive.noComplete.shared.b64 _, [sp], 3; $OP q1, [sp];"
    "mbarrier.test_wait.shared.b64 d0, [sp], q1; mbarrier.arrive.noComplete.shared.b64 q1, [sp], 1;"
    "mbarrier.test_wait.shared.b64 d1, [sp], q1; mbarrier.pending_count.b64 d2, q1",
    "completing",
)
op(
    "mbarrier.init.shared.b64",
    "u32 =",
    "$OP [sp], 0xfffff; mbarrier.arrive.noComplete.shared.b64 q1, [sp], 9; mbarrier.pending_count.b64 d0, q1",
    "largest",
)

t.family = "call"
op(
    "call",
    "b32 b32 = b32",
    """.param .b32 x; .param .b32 y; st.param.b32 [x], a0; $OP (y), narrow, (x);
   ld.param.s16 d0, [y]; ld.param.u8 d1, [y+1]""",
    "narrow",
    module=".func (.param .b32 y) narrow(.param .b32 x) { .reg .b32 v; ld.param.s8 v, [x+2]; st.param.b32 [y], v; }",
)
op(
    "call",
    "f32 = f32",
    "$OP (d0), scale, (a0, 1.5, 3)",
    "constants",
    module=""".func (.reg .f32 y) scale(.reg .f32 x, .reg .f32 k, .reg .u32 n) {
       .reg .f32 f; cvt.rn.f32.u32 f, n; fma.rn.f32 y, x, k, f; }""",
)
op(
    "call",
    "u32 = bits",
    "$OP (r1), count, (a0); $OP (r2), count, (7); sub.u32 d0, r1, r2",
    "own-register-parameter",
    module=".func (.reg .u32 y) count(.reg .u32 x) { add.u32 x, x, 1; mul.lo.u32 y, x, x; }",
)

CASES = t.forms

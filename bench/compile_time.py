#!/usr/bin/env python3
"""Shows how compile time grows with the length of a kernel: each kind is timed at one length and at ten times that."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import backends

FRAME = """.version 8.7
.target sm_89
.address_size 64
.visible .entry k(.param .u64 data, .param .u32 flags) {{
  .reg .b32 %t, %flags, %own, %other, %bit; .reg .f32 %a, %b, %c; .reg .b64 %data; .reg .pred %p;
  .shared .align 4 .b8 tile[1024];
  ld.param.u64 %data, [data]; ld.param.u32 %flags, [flags]; mov.u32 %t, %tid.x; mad.wide.u32 %data, %t, 4, %data;
  mov.u32 %own, tile; xor.b32 %other, %t, 1; mad.lo.u32 %other, %other, 4, %own; mad.lo.u32 %own, %t, 4, %own;
  ld.global.f32 %a, [%data]; ld.global.f32 %b, [%data+1024];
  {body}
  st.global.f32 [%data], %a;
  ret;
}}
"""
EXCHANGE = "st.shared.f32 [%own], %a; barrier.sync 0; ld.shared.f32 %c, [%other]; add.f32 %a, %a, %c; barrier.sync 0;"


def skipped(index: int, source: str, body: str) -> str:
    return f"add.u32 %bit, {source}, {index}; setp.gt.u32 %p, %bit, 999; @%p bra L{index}; {body} L{index}:"


# For each kind, the number of pieces in the short kernel, and the text of a piece.
KINDS: dict[str, tuple[int, Callable[[int], str]]] = {
    "arithmetic": (200, lambda i: f"fma.rn.f32 %a, %a, %b, {i}.5; fma.rn.f32 %b, %b, {i}.25, %a;"),
    "loads and stores": (
        60,
        lambda i: f"ld.global.f32 %c, [%data+{i * 1024}]; add.f32 %a, %a, %c; st.global.f32 [%data+{i * 2048}], %a;",
    ),
    "divergent branches": (
        30,
        lambda i: skipped(i, "%t", f"ld.global.f32 %c, [%data+{i * 1024}]; fma.rn.f32 %a, %a, %b, %c;"),
    ),
    "conditional barriers": (12, lambda i: skipped(i, "%flags", EXCHANGE)),
    "divergent barriers": (12, lambda i: skipped(i, "%t", EXCHANGE)),
}


def time_to_first_result(cuda: backends.Cuda, folder: Path, body: str) -> float:
    source = folder / "kernel.ptx"
    source.write_text(FRAME.format(body=body))
    data = cuda.allocate(1 << 22)
    begin = time.perf_counter()
    cuda.load(source)
    cuda.prepare("k", (1,), (256,), [data, 0])()
    cuda.finish()
    seconds = time.perf_counter() - begin
    cuda.release()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuda", metavar="LIBCUDA", required=True, help="the libcuda.so.1 to measure")
    os.environ["MICROCUDA_CACHE_DIR"] = "off"
    cuda = backends.Cuda(parser.parse_args().cuda)
    with tempfile.TemporaryDirectory() as name:
        time_to_first_result(cuda, Path(name), "")  # loads the compiler
        print(f"{'kernel':<22} {'1x, ms':>8} {'10x, ms':>8} {'ratio':>6}")
        for kind, (count, piece) in KINDS.items():
            short, long = (
                time_to_first_result(cuda, Path(name), "\n".join(map(piece, range(n)))) for n in (count, 10 * count)
            )
            print(f"{kind:<22} {short * 1e3:8.0f} {long * 1e3:8.0f} {long / short:6.1f}", flush=True)


if __name__ == "__main__":
    main()

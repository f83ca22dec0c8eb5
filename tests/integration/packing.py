"""What the tests of packs, the cache and overrides share: a small kernel, and a client in a process of its own."""

import json
from dataclasses import dataclass
from pathlib import Path

from harness import LIBRARY, PTX_HEADER, microcuda, python

INVALID_IMAGE, NO_BINARY, INVALID_PTX, NOT_FOUND, NOT_SUPPORTED = 200, 209, 218, 500, 801
MANIFEST, SIGNATURE = "microcuda-pack.txt", "microcuda-pack.txt.minisig"


def entry(name="fill", offset=100):
    """A kernel that stores `offset` plus each thread's index in its block."""
    return f"""
.visible .entry {name}(.param .u64 out)
{{
    .reg .b32 %r<5>;
    .reg .b64 %rd<3>;
    mov.u32 %r1, %tid.x;
    mov.u32 %r2, %tid.y;
    mov.u32 %r3, %ntid.x;
    mad.lo.u32 %r1, %r2, %r3, %r1;
    add.u32 %r4, %r1, {offset};
    ld.param.u64 %rd1, [out];
    mad.wide.u32 %rd2, %r1, 4, %rd1;
    st.global.u32 [%rd2], %r4;
    ret;
}}
"""


def write_ptx(path, offset=100):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(PTX_HEADER + entry(offset=offset))
    return path


def filled(offset=100, count=32):
    return list(range(offset, offset + count))


def build(output, *arguments, target="host", **options):
    return microcuda("pack", "build", *arguments, "-o", output, *(["--target", target] if target else []), **options)


def inspect(pack):
    return json.loads(microcuda("pack", "inspect", pack, "--json").stdout)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@dataclass
class Outcome:
    code: int  # of the first call that failed
    outputs: list  # one for each block shape
    maps_llvm: bool
    maps_code: bool  # from a pack, the cache or an override
    log: str

    def assert_filled(self, offset=100):
        assert (self.code, self.outputs) == (0, [filled(offset)]), self.log

    def assert_refused(self, code, *words):
        assert self.code == code, self.log
        assert len(self.log.splitlines()) == 1 and all(str(word) in self.log for word in words), self.log
        assert not self.maps_code and not self.maps_llvm


CLIENT = """
import json, sys
from pathlib import Path
import numpy as np
from harness import CudaError, Driver

library, image, kernel, blocks = sys.argv[1:]
cuda, code, outputs = Driver(library), 0, []
try:
    function = cuda.function(cuda.load(Path(image).read_bytes()), kernel)
    for block in json.loads(blocks):
        out = np.zeros(int(np.prod(block)), np.uint32)
        cuda.launch(function, out, block=tuple(block))
        outputs.append(out.tolist())
except CudaError as error:
    code = error.code
maps = Path("/proc/self/maps").read_text()
print(json.dumps([code, outputs, "libLLVM" in maps, "memfd:microcuda" in maps]))
"""


def client(image, *, kernel="fill", blocks=((32,),), library=LIBRARY, env=None, **settings):
    """Load `image` and launch `kernel` once for each block shape. `pack=...` sets MICROCUDA_PACK, and so on."""
    env = {f"MICROCUDA_{name.upper()}": value for name, value in settings.items()} | (env or {})
    result = python(CLIENT, library, image, kernel, json.dumps(blocks), env=env)
    return Outcome(*json.loads(result.stdout), result.stderr)

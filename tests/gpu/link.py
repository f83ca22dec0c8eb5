"""Prints what a kernel that is linked from two PTX files computes.

It links them, saves the result in the file that it is given, and loads that as a module. If the file exists already, it
loads that as a library, before it has a context.
"""

import sys
from ctypes import CDLL, addressof, byref, c_size_t, c_uint32, c_uint64, c_void_p, string_at
from pathlib import Path

HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"
PARTS = [
    ".visible .func (.reg .u32 result) answer() { mov.u32 result, 42; ret; }",
    """.extern .func (.reg .u32 result) answer();
    .visible .entry ask(.param .u64 out) {
        .reg .u32 value; .reg .u64 address;
        call (value), answer, ();
        ld.param.u64 address, [out];
        st.global.u32 [address], value;
        ret;
    }""",
]
driver = CDLL("libcuda.so.1")


def call(name, *arguments):
    if code := getattr(driver, name)(*arguments):
        print("error", code)
        sys.exit()


def make(name, *arguments):
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


def ask(kernel):
    out, value = make("cuMemAlloc_v2", c_size_t(4)), c_uint32()
    call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, (c_uint64 * 1)(addressof(out)), None)
    call("cuMemcpyDtoH_v2", byref(value), out, c_size_t(4))
    return value.value


def link():
    state, image, size = c_void_p(), c_void_p(), c_size_t()
    call("cuLinkCreate_v2", 0, None, None, byref(state))
    for part in PARTS:
        text = (HEADER + part).encode()
        call("cuLinkAddData_v2", state, 1, text, c_size_t(len(text) + 1), None, 0, None, None)
    call("cuLinkComplete", state, byref(image), byref(size))
    return string_at(image, size.value)


saved = Path(sys.argv[1])
call("cuInit", 0)
library = make("cuLibraryLoadData", saved.read_bytes(), None, None, 0, None, None, 0) if saved.exists() else None
call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 0))
if library:
    print(ask(make("cuLibraryGetKernel", library, b"ask")))
else:
    saved.write_bytes(link())
    print(ask(make("cuModuleGetFunction", make("cuModuleLoadData", saved.read_bytes()), b"ask")))

"""The deprecated texture and surface references."""

from harness import *

STORE = "st.global.v4.b32 [%out], {%r0, %r1, %r2, %r3};"
SOURCE = ptx(
    ".global .texref t;\n.global .surfref s;",
    entry("fetch", "tex.1d.v4.u32.s32 {%r0, %r1, %r2, %r3}, [t, {%value}];" + STORE),
    entry("sample", "cvt.rn.f32.s32 %r4, %value; tex.2d.v4.u32.f32 {%r0, %r1, %r2, %r3}, [t, {%r4, 1.0}];" + STORE),
    entry("indirect", "mov.u64 %d0, t; tex.1d.v4.u32.s32 {%r0, %r1, %r2, %r3}, [%d0, {%value}];" + STORE),
    entry("load", "suld.b.2d.b32.zero {%r0}, [s, {%value, 1}]; st.global.b32 [%out], %r0;"),
)


class Module:
    def __init__(self):
        self.handle = load(SOURCE)
        self.texture = ok.ModuleGetTexRef(OUT, self.handle, "t")
        self.surface = ok.ModuleGetSurfRef(OUT, self.handle, "s")

    def start(self, name, value):
        out = alloc(16)
        launch(ok.ModuleGetFunction(OUT, self.handle, name), out, value).check()
        return out

    def run(self, name, value):
        return words(self.start(name, value), 4)


def byte_array(flags=0):
    array = new_array(4, 4, format="UNSIGNED_INT8", channels=4, flags=flags)
    ok.Memcpy2D(copy2d(("array", array), ("host", pageable(data=ramp(64))), 16, 4, srcPitch=16))
    return array


def state(texture):
    colour = (ctypes.c_float * 4)()
    return [
        [cu.TexRefGetAddressMode(OUT, texture, axis) for axis in range(4)],
        [getter(OUT, texture) for getter in (cu.TexRefGetAddress, cu.TexRefGetArray, cu.TexRefGetMipmappedArray)],
        [getter(OUT, texture) for getter in (cu.TexRefGetFilterMode, cu.TexRefGetMipmapFilterMode, cu.TexRefGetFlags)],
        [getter(OUT, texture) for getter in (cu.TexRefGetMaxAnisotropy, cu.TexRefGetMipmapLevelBias)],
        [getter(OUT, OUT, texture) for getter in (cu.TexRefGetFormat, cu.TexRefGetMipmapLevelClamp)],
        [cu.TexRefGetBorderColor(colour, texture), colour],
    ]


@case
def lookup():
    module = Module()
    return [
        [getter(OUT, module.handle, name) for name in ("t", "s", "missing", None)]
        for getter in (cu.ModuleGetTexRef, cu.ModuleGetSurfRef)
    ] + [
        ok.ModuleGetTexRef(OUT, module.handle, "t") == module.texture,
        cu.ModuleGetGlobal(OUT, OUT, module.handle, "t"),
        cu.ModuleGetTexRef(OUT, None, "t"),
    ]


@case
def initial_state():
    module = Module()
    return [state(module.texture), state(ok.TexRefCreate(OUT)), cu.SurfRefGetArray(OUT, module.surface)]


@case
def setters():
    texture, colour = Module().texture, (ctypes.c_float * 4)(1, 0.5, 0.25, 2)
    return [
        cu.TexRefSetBorderColor(texture, colour),
        [cu.TexRefSetAddressMode(texture, axis, mode).name for axis, mode in ((0, 3), (2, 2), (3, 1), (1, 4))],
        cu.TexRefSetBorderColor(texture, colour),
        [cu.TexRefSetFilterMode(texture, mode).name for mode in (1, 2)],
        [cu.TexRefSetMipmapFilterMode(texture, mode).name for mode in (1, 2)],
        [cu.TexRefSetFlags(texture, flags).name for flags in (4, 8, 0x80, 0x40, 0x20, 0x13)],
        [cu.TexRefSetFormat(texture, *format).name for format in ((2, 2), (2, 3), (0x77, 1))],
        [cu.TexRefSetMaxAnisotropy(texture, ratio).name for ratio in (0, 99)],
        state(texture),
    ]


@case
def bindings():
    texture, pointer = Module().texture, alloc(4096)
    pitched = Array2D(4, 4, AD_FORMAT_UNSIGNED_INT16, 2)
    steps = (
        lambda: cu.TexRefSetArray(texture, byte_array(), 1),
        lambda: cu.TexRefSetAddress(OUT, texture, pointer, 64),
        lambda: cu.TexRefSetMipmappedArray(texture, new_mipmap(2, 4, 4, format="HALF"), 1),
        lambda: cu.TexRefSetAddress2D(texture, pitched, pointer, 64),
        lambda: cu.TexRefSetFormat(texture, AD_FORMAT_FLOAT, 1),
        lambda: cu.TexRefSetArray(texture, byte_array(), 0),
        lambda: cu.TexRefSetAddress(OUT, texture, 0, 0),
    )
    return [[step(), state(texture)[1], cu.TexRefGetFormat(OUT, OUT, texture)] for step in steps]


@case
def errors():
    module, pointer, pitched = Module(), alloc(4096), Array2D(4, 4, AD_FORMAT_FLOAT, 1)
    return [
        cu.TexRefSetArray(module.texture, byte_array(), 2),
        cu.TexRefSetArray(module.texture, None, 1),
        cu.TexRefSetArray(None, byte_array(), 1),
        cu.TexRefSetAddress(None, module.texture, pointer + 4, 64),
        cu.TexRefSetAddress(OUT, module.texture, pointer, 1 << 40),
        cu.TexRefSetAddress2D(module.texture, pitched, pointer + 4, 64),
        cu.TexRefSetAddress2D(module.texture, pitched, pointer, 20),
        cu.TexRefSetAddress2D(module.texture, None, pointer, 64),
        cu.TexRefGetFlags(None, module.texture),
        cu.TexRefGetFlags(OUT, None),
        cu.TexRefGetFormat(None, None, module.texture),
        cu.SurfRefSetArray(module.surface, byte_array(), 0),
        cu.SurfRefSetArray(module.surface, byte_array(ARRAY3D_SURFACE_LDST), 1),
        cu.SurfRefSetArray(module.surface, None, 0),
        cu.SurfRefSetArray(None, byte_array(ARRAY3D_SURFACE_LDST), 0),
        cu.ParamSetTexRef(ok.ModuleGetFunction(OUT, module.handle, "fetch"), -1, module.texture),
        cu.TexRefDestroy(ok.TexRefCreate(OUT)),
        cu.TexRefDestroy(None),
        cu.TexRefDestroy(module.texture),
    ]


@case
def over_linear_memory():
    module, pointer = Module(), upload(ramp(1024))
    ok.TexRefSetFormat(module.texture, AD_FORMAT_UNSIGNED_INT16, 2)
    ok.TexRefSetFlags(module.texture, TRSF_READ_AS_INTEGER)
    offset = ok.TexRefSetAddress(OUT, module.texture, pointer + 520, 16)
    answers = [offset, ok.TexRefGetAddress(OUT, module.texture) - pointer, module.run("indirect", 2)]
    answers += [module.run("fetch", index) for index in (0, 5, 6)]
    ok.TexRefSetFormat(module.texture, AD_FORMAT_UNSIGNED_INT8, 1)
    return answers + [module.run("fetch", index) for index in (5, 23, 24)]


@case
def over_an_array():
    module = Module()
    ok.TexRefSetArray(module.texture, byte_array(), 1)
    answers = [module.run("sample", 2)]
    ok.TexRefSetFlags(module.texture, TRSF_READ_AS_INTEGER)
    answers.append(module.run("sample", 9))
    ok.TexRefSetAddressMode(module.texture, 0, TR_ADDRESS_MODE_BORDER)
    answers.append(module.run("sample", 9))
    ok.TexRefSetFormat(module.texture, AD_FORMAT_UNSIGNED_INT16, 2)
    return answers + [module.run("sample", 2)]


@case
def a_launch_keeps_its_binding():
    module, pointers = Module(), [upload(ramp(64, start)) for start in (0, 100, 200)]
    ok.TexRefSetFormat(module.texture, AD_FORMAT_UNSIGNED_INT32, 1)
    kernel, out = ok.ModuleGetFunction(OUT, module.handle, "fetch"), alloc()
    for index, pointer in enumerate(pointers):
        ok.TexRefSetAddress(OUT, module.texture, pointer, 64)
        launch(kernel, out + 16 * index, 1).check()
    return words(out, 12)


@case
def unbound():
    return Module().run("fetch", 0)


@case
def surface():
    module, array = Module(), byte_array(ARRAY3D_SURFACE_LDST)
    ok.SurfRefSetArray(module.surface, array, 0)
    return [ok.SurfRefGetArray(OUT, module.surface) == array, module.run("load", 8)]


@case
def as_a_parameter():
    module = Module()
    ok.TexRefSetArray(module.texture, byte_array(), 1)
    kernel = ok.ModuleGetFunction(OUT, module.handle, "sample")
    return [cu.ParamSetTexRef(kernel, unit, texture) for unit, texture in ((-1, module.texture), (0, module.texture))]


@case
def rebinding_does_not_wait():
    module, stream = Module(), new_stream()
    ok.TexRefSetFormat(module.texture, AD_FORMAT_UNSIGNED_INT32, 1)
    kernel, out, pointers = ok.ModuleGetFunction(OUT, module.handle, "fetch"), alloc(), [upload(ramp(64, 9)), alloc()]
    launch(kernel, alloc(), 0).check()
    sync()
    with stalled(stream):
        ok.TexRefSetAddress(OUT, module.texture, pointers[0], 64)
        launch(kernel, out, 1, stream=stream).check()
        ok.TexRefSetAddress(OUT, module.texture, pointers[1], 64)
    return word(out)

// mov, and the instructions that take and convert addresses (manual 9.7.9).
#include "ptx-frontend/lowering/kernel_lowering.h"
#include "ptx-frontend/lowering/memory_access.h"

#include <llvm/IR/IRBuilder.h>

#include <array>

namespace microcuda::ptx {
namespace {

void lowerMove(Emitter &op) { op.writeVector("d", op.readVector("a")); }
void lowerPack(Emitter &op) { op.write("d", concatenate(op.readVector("a"))); }
void lowerUnpack(Emitter &op) { op.writeVector("d", split(op["a"], op.operandType("d"))); }

Value addressIn(Emitter &op, Pointer pointer, AddressSpace space) {
    llvm::IRBuilderBase &builder = op.builder();
    const Type type = space == GenericSpace ? u64 : u32;
    llvm::Value *converted = builder.CreatePointerBitCastOrAddrSpaceCast(pointer.ir, builder.getPtrTy(space));
    return {builder, builder.CreatePtrToInt(converted, irType(builder, type)), type};
}

// The generic address at which the .const or the .param space starts.
Value windowStart(Emitter &op) {
    return op.primitive(op.space() == StateSpace::Constant ? Primitive::ModuleData : Primitive::Parameters);
}

void lowerToGeneric(Emitter &op) {
    Value address = op["a"];
    const Symbol *symbol = op.parsed().operand("a").symbol;
    const Variable *variable = symbol ? symbol->asVariable() : nullptr;
    // cvta.param is about a kernel's parameters wherever it stands, unless it names a device function's.
    if (op.space() == StateSpace::Parameter && (!variable || variable->isKernelParameter))
        address =
            addressIn(op, op.advance({callPrimitive(op.builder(), Primitive::Parameters, {})}, address), GenericSpace);
    else if (op.space() != StateSpace::Global)
        address =
            addressIn(op, op.pointer(address, op.space() == StateSpace::Parameter ? StateSpace::Local : op.space()),
                      GenericSpace);
    op.write("d", address.to(op.type()));
}

void lowerFromGeneric(Emitter &op) {
    Value address = op["a"].to(u64);
    if (op.space() == StateSpace::Shared || op.space() == StateSpace::Local)
        address = addressIn(op, op.pointer(address), op.space() == StateSpace::Shared ? SharedSpace : LocalSpace);
    else if (op.space() != StateSpace::Global)
        address = address - windowStart(op);
    op.write("d", address.to(op.type()));
}

const char *checkNamedSpace(const Instruction &instruction) {
    const Variable *variable = instruction.parsed().operand("a").symbol->asVariable();
    const bool isLocalParameter = variable && variable->space == StateSpace::Parameter && !variable->isKernelParameter;
    if (variable && (variable->space == instruction.space() || (isLocalParameter && instruction.has("local"))))
        return nullptr;
    return "the operand is not a variable of that state space";
}

void lowerIsSpace(Emitter &op) {
    const KernelLowering &kernel = op.lowering().kernel;
    const Value address = op["a"].to(u64);
    const auto inWindow = [&](StateSpace space) { return pointsInto(op, op.pointer(address), space); };
    const auto inConstants = [&] {
        return address - op.primitive(Primitive::ModuleData) < kernel.program.constantBytes;
    };
    if (op.space() == StateSpace::Global) {
        const Value isShared = inWindow(StateSpace::Shared);
        const Value isPrivate = isShared | inWindow(StateSpace::Local);
        op.write("p", !(isPrivate | inConstants()));
    } else if (op.space() == StateSpace::Constant) {
        op.write("p", inConstants());
    } else if (op.space() == StateSpace::Parameter) {
        op.write("p", address - windowStart(op) < kernel.reach.symbols.front()->asFunction()->kernel.parameterBytes);
    } else {
        op.write("p", inWindow(op.space()));
    }
}

constexpr std::string_view lists =
    "integer = b32 b64 u32 u64 s32 s64; type = integer b16 u16 s16 f32 f64; "
    "size = u32 u64; vec = v2 v4; "
    "space = const global local shared shared::cta shared::cluster@90 param@70 param::entry@70";

constexpr auto forms = std::to_array<Form>({
    {"mov.type|pred|b128@70 =d, a", "", 10, lowerMove},
    {"mov.integer =d, &a", "integer = b32 b64 u32 u64 s32 s64 b16 u16 s16", 10, lowerMove},
    {"mov.vec.type =d[vec], a[vec]", "", 10, lowerMove},
    {"mov.b16 =d, a[2]:b8", "", 10, lowerPack},
    {"mov.b32 =d, a[2]:b16", "", 10, lowerPack},
    {"mov.b32 =d, a[4]:b8", "", 10, lowerPack},
    {"mov.b64 =d, a[2]:b32", "", 10, lowerPack},
    {"mov.b64 =d, a[4]:b16", "", 10, lowerPack},
    {"mov.b128 =d, a[2]:b64", "", 70, lowerPack},
    {"mov.b128 =d, a[4]:b32", "", 70, lowerPack},
    {"mov.b16 =d[2]:b8, a", "", 10, lowerUnpack},
    {"mov.b32 =d[2]:b16, a", "", 10, lowerUnpack},
    {"mov.b32 =d[4]:b8, a", "", 10, lowerUnpack},
    {"mov.b64 =d[2]:b32, a", "", 10, lowerUnpack},
    {"mov.b64 =d[2]:b32, &a", "", 10, lowerUnpack},
    {"mov.b64 =d[4]:b16, a", "", 10, lowerUnpack},
    {"mov.b128 =d[2]:b64, a", "", 70, lowerUnpack},
    {"mov.b128 =d[4]:b32, a", "", 70, lowerUnpack},
    {"cvta.space.size =d, a", "", 20, lowerToGeneric},
    {"cvta.space.size =d, &a", "", 20, lowerToGeneric, checkNamedSpace},
    {"cvta.to.space.size =d, a", "", 20, lowerFromGeneric},
    {"isspacep.space =p:pred, a:u64", "", 20, lowerIsSpace},
    {"isspacep.space =p:pred, a:u32", "", 20, lowerIsSpace},
    {"mapa.* ...", "", 90},
    {"getctarank.* ...", "", 90},
});

} // namespace

extern const Family moveFamily = {"Moves and addresses", lists, forms};

} // namespace microcuda::ptx

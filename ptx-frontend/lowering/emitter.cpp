#include "ptx-frontend/emitter.h"

#include "ptx-frontend/lowering/operands.h"
#include "ptx-frontend/lowering/special_registers.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace microcuda::ptx {
namespace {

using Kind = Operand::Kind;

// Above the identifiers of declared registers, and below those that DenseMap reserves.
constexpr Register carryFlag = {1U << 31, pred};

// The register part of `[...]`, in bytes. A subscript may be negative.
Value variablePart(FunctionLowering &function, const Operand &operand) {
    const Value base = function.registers.read(*operand.reg);
    if (operand.isArrayElement)
        return base.as(base.type().asSigned()).to(u64) * operand.scale;
    return base.as(base.type().asUnsigned());
}

Value readElement(Emitter &op, const Operand &operand, Type type) {
    FunctionLowering &function = op.lowering();
    if (operand.kind == Kind::Special)
        return operand.special->read(op, operand.index).to(type);
    if (!operand.symbol)
        return readScalar(function, operand, type);

    const Variable *variable = operand.symbol->asVariable();
    if (variable && variable->opaque != Variable::Opaque::None) {
        const Pointer slot = op.advance({function.pointerTo(*variable)}, operand.constant.bits);
        return op.loadInvariant(u64, operand.reg ? op.advance(slot, variablePart(function, operand)) : slot).to(type);
    }
    const Value address = function.addressOf(*operand.symbol) + operand.constant.bits;
    return (operand.reg ? address + variablePart(function, operand).to(u64) : address).to(type);
}

llvm::SmallVector<llvm::Value *> argumentsOf(llvm::IRBuilderBase &builder, const Values &operands) {
    llvm::SmallVector<llvm::Value *> arguments;
    for (const Value &operand : operands)
        arguments.push_back(operand.ir() ? operand.ir() : operand.typed(builder, u32).ir());
    return arguments;
}

} // namespace

Value readScalar(FunctionLowering &function, const Operand &operand, Type type) {
    if (!operand.reg) {
        const uint64_t bits = operand.constant.bitsAs(type);
        const Value number = operand.constant.kind == Constant::Kind::Signed ? Value(static_cast<int64_t>(bits)) : bits;
        return number.typed(function.builder, type.asBits()).as(type);
    }
    Value value = function.registers.read(*operand.reg);
    if (value.type().bits != type.bits)
        value = value.as(value.type().asBits()).to(type.asBits());
    value = value.as(type);
    if (operand.isNegated)
        return !value;
    return operand.constant.bits == 0 ? value : value + operand.constant.bits;
}

void writeScalar(FunctionLowering &function, const Operand &operand, Value value) {
    if (!operand.reg)
        return;
    const Type held = operand.reg->type;
    const Type type = value.type();
    if (held.bits != type.bits)
        value = value.as(type.isSigned() && type.lanes == 1 ? type : type.asBits()).to(held.asBits());
    function.queueWrite(*operand.reg, value.as(held));
}

Value Emitter::read(std::string_view operand) {
    return readElement(*this, statement.operand(operand), operandType(operand));
}

Values Emitter::readVector(std::string_view operand) {
    Values values;
    for (const Operand &element : statement.operand(operand).asVector())
        values.push_back(readElement(*this, element, operandType(operand)));
    return values;
}

void Emitter::write(std::string_view operand, Value value) { writeVector(operand, {&value, 1}); }

void Emitter::writeVector(std::string_view operand, std::span<const Value> values) {
    if (!given(operand))
        return;
    const std::span<const Operand> elements = statement.operand(operand).asVector();
    if (elements.size() != values.size())
        fail(ErrorCode::Unknown, "internal error: '{}' writes {} values to {} registers", statement.match->mnemonic,
             values.size(), elements.size());
    for (size_t index = 0; index < values.size(); ++index)
        writeScalar(function, elements[index], values[index].typed(builder(), operandType(operand)));
}

Value Emitter::carry() { return function.registers.read(carryFlag); }
void Emitter::setCarry(Value predicate) { function.queueWrite(carryFlag, predicate.typed(builder(), pred)); }

Pointer Emitter::address(std::string_view name, StateSpace space) {
    const Operand &operand = statement.operand(name);
    if (!operand.symbol && !operand.reg)
        return pointer(constant(u64, operand.constant.bits), space);
    if (!operand.symbol)
        return advance(pointer(variablePart(function, operand), space), operand.constant.bits);

    Pointer base = {function.pointerTo(*operand.symbol->asVariable())};
    if (space == StateSpace::Generic)
        base.ir = builder().CreatePointerBitCastOrAddrSpaceCast(base.ir, builder().getPtrTy());
    return advance(operand.reg ? advance(base, variablePart(function, operand)) : base, operand.constant.bits);
}

Pointer Emitter::pointer(Value address, StateSpace space) {
    address = address.ir() ? address.as(address.type().asUnsigned()) : constant(u64, address);
    const auto inSpace = [&](AddressSpace target) -> Pointer {
        return {
            builder().CreateIntToPtr(address.to(target == GenericSpace ? u64 : u32).ir(), builder().getPtrTy(target))};
    };
    const auto offsetFrom = [&](Primitive base) { return advance({callPrimitive(builder(), base, {})}, address); };
    switch (space) {
    case StateSpace::Shared:
        return inSpace(SharedSpace);
    case StateSpace::Local:
        return inSpace(LocalSpace);
    case StateSpace::Constant:
        return offsetFrom(Primitive::ModuleData);
    case StateSpace::Parameter: // the address of a device function's own parameter is a local one (manual 9.7.9.3)
        return function.source.isKernel || has("param::entry") ? offsetFrom(Primitive::Parameters)
                                                               : inSpace(LocalSpace);
    default:
        return inSpace(GenericSpace);
    }
}

Pointer Emitter::advance(Pointer pointer, Value bytes) {
    const Type index = pointer.ir->getType()->getPointerAddressSpace() == GenericSpace ? u64 : u32;
    const Value offset = bytes.ir() ? bytes.to(index) : constant(index, bytes);
    return offset.constant() == 0 ? pointer : Pointer{builder().CreatePtrAdd(pointer.ir, offset.ir())};
}

Value Emitter::load(Type type, Pointer pointer) {
    return {builder(), builder().CreateAlignedLoad(irType(builder(), type), pointer.ir, llvm::Align(type.bytes())),
            type};
}

Value Emitter::loadInvariant(Type type, Pointer pointer) {
    const Value value = load(type, pointer);
    llvm::cast<llvm::LoadInst>(value.ir())
        ->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(builder().getContext(), {}));
    return value;
}

void Emitter::store(Value value, Pointer pointer) {
    builder().CreateAlignedStore(value.ir(), pointer.ir, llvm::Align(value.type().bytes()));
}

Value Emitter::constant(Type type, Value number) { return number.typed(builder(), type); }

Value Emitter::laneId() { return primitive(Primitive::ThreadIndex) & 31; }

Value Emitter::primitive(Primitive primitive, const Values &operands) {
    llvm::Value *result = callPrimitive(builder(), primitive, argumentsOf(builder(), operands));
    if (result->getType()->isPointerTy())
        result = builder().CreatePtrToInt(result, builder().getInt64Ty());
    const llvm::Type *type = result->getType();
    if (type->isFloatingPointTy())
        return {builder(), result, type->isFloatTy() ? f32 : f64};
    const unsigned bits = type->isIntegerTy() ? type->getIntegerBitWidth() : 0;
    return {builder(), result, bits == 1 ? pred : u8.withBits(bits)};
}

Value Emitter::call(std::string_view name, std::optional<Type> result, const Values &operands) {
    const llvm::SmallVector<llvm::Value *> arguments = argumentsOf(builder(), operands);
    const auto types = llvm::to_vector(llvm::map_range(arguments, std::mem_fn(&llvm::Value::getType)));
    auto *type = llvm::FunctionType::get(result ? irType(builder(), *result) : builder().getVoidTy(), types, false);
    const llvm::FunctionCallee callee = function.function.getParent()->getOrInsertFunction(name, type);
    return {builder(), builder().CreateCall(callee, arguments), result.value_or(Type())};
}

void Emitter::when(Value predicate, const std::function<void()> &body) {
    llvm::BasicBlock *taken = function.newBlock();
    llvm::BasicBlock *after = function.newBlock();
    builder().CreateCondBr(predicate.ir(), taken, after);
    builder().SetInsertPoint(taken);
    body();
    if (!builder().GetInsertBlock()->getTerminator())
        builder().CreateBr(after);
    after->moveAfter(builder().GetInsertBlock());
    builder().SetInsertPoint(after);
}

bool Emitter::mayFuseMultiplyAdd() const { return function.source.unit->source.fuseMultiplyAdd; }

llvm::IRBuilderBase &Emitter::builder() { return function.builder; }

} // namespace microcuda::ptx

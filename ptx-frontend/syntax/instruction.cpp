// The view of a statement that the rows of the form table get.
#include "ptx-frontend/emitter.h"
#include "ptx-frontend/syntax/form_table.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace microcuda::ptx {

std::string_view Instruction::opcode() const { return statement.match->row->opcode; }

bool Instruction::has(std::string_view modifier) const {
    return llvm::is_contained(statement.match->modifiers, modifier);
}

std::string_view Instruction::modifier(std::string_view slot) const { return statement.match->inSlot(slot); }

Type Instruction::type(unsigned index) const {
    if (index >= statement.match->types.size())
        fail(ErrorCode::Unknown, "internal error: '{}' has no type {}", statement.match->mnemonic, index);
    return statement.match->types[index];
}

Type Instruction::type(std::string_view slot) const {
    const std::optional<Type> type = typeNamed(modifier(slot));
    if (!type)
        fail(ErrorCode::Unknown, "internal error: '{}' has no type '{}'", statement.match->mnemonic, slot);
    return *type;
}

StateSpace Instruction::space() const { return statement.match->space; }

bool Instruction::given(std::string_view operand) const { return statement.find(operand) != nullptr; }

unsigned Instruction::length(std::string_view operand) const {
    return given(operand) ? statement.operand(operand).asVector().size() : 0;
}

Type Instruction::operandType(std::string_view operand) const { return statement.rule(operand).type; }

std::optional<uint64_t> Instruction::immediate(std::string_view operand) const {
    const Operand *found = statement.find(operand);
    if (!found || found->kind != Operand::Kind::Constant || found->constant.isFloat())
        return std::nullopt;
    return found->constant.bits;
}

std::string_view Instruction::selector(std::string_view operand) const {
    return given(operand) ? statement.operand(operand).selector : "";
}

bool Instruction::hasMinus(std::string_view operand) const {
    return given(operand) && statement.operand(operand).hasMinus;
}

const Operand *Statement::find(std::string_view name) const {
    const auto rule = std::ranges::find(match->operands, name, &OperandRule::name);
    const int index = rule == match->operands.end() ? -1 : operandOfRule[rule - match->operands.begin()];
    return index < 0 ? nullptr : &operands[index];
}

const Operand &Statement::operand(std::string_view name) const {
    const Operand *found = find(name);
    if (!found)
        fail(ErrorCode::Unknown, "internal error: '{}' has no operand '{}'", match->mnemonic, name);
    return *found;
}

const OperandRule &Statement::rule(std::string_view name) const {
    const auto found = std::ranges::find(match->operands, name, &OperandRule::name);
    if (found == match->operands.end())
        fail(ErrorCode::Unknown, "internal error: '{}' has no operand '{}'", match->mnemonic, name);
    return *found;
}

} // namespace microcuda::ptx

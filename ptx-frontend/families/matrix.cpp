#include "ptx-frontend/families/matrix.h"

#include "ptx-frontend/float_operation.h"

#include <llvm/IR/IRBuilder.h>

#include <algorithm>
#include <array>

namespace microcuda::ptx {
namespace {

using Role = Fragment::Role;

// Elements are made numbers before they move, so that each is converted once.
Values numbersOf(Emitter &op, std::string_view operand, const Fragment &fragment) {
    Values numbers = readFragment(op, operand, fragment.element);
    numbers.resize(fragment.elements());
    for (Value &number : numbers)
        number = fragment.element.isFloat() ? widen(number) : number.to(s32);
    return numbers;
}

struct Factor {
    Fragment layout;
    Values registers, numbers;

    Factor(Emitter &op, std::string_view operand, const Fragment &layout)
        : layout(layout), registers(op.readVector(operand)), numbers(numbersOf(op, operand, layout)) {}

    // Element `k` of a line that the quad starting at lane `owners` holds.
    Value fetch(unsigned line, unsigned k, Value owners) const {
        const unsigned run = k / layout.run;
        return fromLane(numbers[layout.indexOf(line, run / 4) + k % layout.run], owners + run % 4);
    }
};

// One lane's share of any product, an element at a time. It holds two columns of each eight, in the rows of its quad.
class Product {
public:
    Product(Emitter &op, const Factor &a, const Factor &b)
        : op(op), a(a), b(b), left(a.layout), quad(op.laneId() & 28), firstColumn((op.laneId() & 3) * 2) {}

    void accumulate(Values &sums, const Fragment &result) {
        for (unsigned k = 0; k < left.length; ++k) {
            Values rows;
            for (unsigned row = 0; row < left.linesPerLane(); ++row)
                rows.push_back(a.fetch(row, k, quad));
            for (unsigned column = 0; column < 2 * b.layout.linesPerLane(); ++column) {
                const Values candidates = candidatesFor(k, column);
                for (unsigned row = 0; row < rows.size(); ++row) {
                    Value &sum = sums[result.indexOf(row, column / 2) + column % 2];
                    sum = multiplyAdd(rows[row], choose(candidates, row, k), sum);
                }
            }
        }
    }

private:
    // A sparse A keeps half of each chunk of a row, and four bits of metadata say which (manual 9.7.14.6.1).
    unsigned keptPerChunk() const { return left.element == tf32 ? 1 : (left.element.bits == 4 ? 4 : 2); }

    // The elements of one of this lane's columns of B that element `k` of a row of A may meet.
    Values candidatesFor(unsigned k, unsigned column) {
        const auto element = [&](unsigned index) { return b.fetch(column / 2, index, (firstColumn + column % 2) * 4); };
        if (left.length == b.layout.length)
            return {element(k)};
        const unsigned kept = keptPerChunk(), together = std::max(kept / 2, 1U);
        Values candidates;
        for (unsigned offset = k % together; offset < 2 * kept; offset += together)
            candidates.push_back(element(k / kept * 2 * kept + offset));
        return candidates;
    }

    Value metadataOf(unsigned row, unsigned chunk) {
        const unsigned holders = left.length / keptPerChunk() / 4;
        const unsigned first = op.immediate("f").value_or(0) * holders % 4;
        if (left.element.bits >= 16)
            return fromLane(op["e"], quad + (first + chunk / 4)) >> (16 * row + chunk % 4 * 4);
        return fromLane(op["e"], quad + (first + chunk / 8 * 2 + row)) >> (chunk % 8 * 4);
    }

    Value choose(const Values &candidates, unsigned row, unsigned k) {
        if (candidates.size() == 1)
            return candidates[0];
        const unsigned kept = keptPerChunk();
        const Value index = metadataOf(row, k / kept) >> (k % kept * 2 / kept * 2);
        const Value odd = (index & 1) != 0, upper = (index & 2) != 0;
        if (candidates.size() == 2)
            return select(upper, candidates[1], candidates[0]);
        const Value lowerPair = select(odd, candidates[1], candidates[0]);
        return select(upper, select(odd, candidates[3], candidates[2]), lowerPair);
    }

    Value multiplyAdd(Value x, Value y, Value sum) {
        if (op.has("popc"))
            return sum + intrinsic("ctpop", {op.has("xor") ? x ^ y : x & y});
        if (!sum.type().isFloat())
            return sum + x * y;
        return FloatOperation{FloatOperation::Kind::MultiplyAdd, sum.type(), roundingOf(op)}.expand({x, y, sum});
    }

    Emitter &op;
    const Factor &a, &b;
    const Fragment &left;
    Value quad, firstColumn;
};

// A dense product with rows in sixteens, as WarpProducts. Integer factors go as floats, which hold their sums exactly.
void accumulateTiles(Values &sums, const Fragment &result, const Factor &a, const Factor &b) {
    const unsigned together = a.layout.element == f16 ? 2 : 1; // halves go in pairs, as they are
    const auto element = [&](const Factor &factor, unsigned line, unsigned index) {
        const Fragment &layout = factor.layout;
        const unsigned place = layout.indexOf(line, index / layout.run) + index % layout.run;
        return (together == 2 ? factor.registers[place / 2].as(b32) : factor.numbers[place].to(f32)).ir();
    };
    const bool isFloat = sums[0].type().isFloat();
    llvm::IRBuilderBase &builder = sums[0].builder();
    const unsigned depth = a.layout.length / 4, step = std::min(depth, 4U);

    for (unsigned row = 0; row < a.layout.linesPerLane(); row += 2) {
        for (unsigned pair = 0; pair < b.layout.linesPerLane(); ++pair) {
            const std::span<Value> tile = std::span(sums).subspan(result.indexOf(row, pair), 4);
            std::array<llvm::Value *, 4> partial = {};
            for (unsigned index = 0; index < 4; ++index)
                partial[index] = (isFloat ? tile[index] : Value(0).typed(builder, f32)).ir();

            for (unsigned first = 0; first < depth; first += step) {
                llvm::SmallVector<llvm::Value *, 16> operands(partial.begin(), partial.end());
                for (const auto &[factor, line] : {std::pair(&a, row), {&a, row + 1}, {&b, pair}})
                    for (unsigned index = first; index < first + step; index += together)
                        operands.push_back(element(*factor, line, index));
                llvm::Value *bits = callPrimitive(builder, Primitive::WarpProduct, operands);
                for (unsigned index = 0; index < 4; ++index)
                    partial[index] = Value(builder, builder.CreateExtractValue(bits, index), b32).as(f32).ir();
            }
            for (unsigned index = 0; index < 4; ++index)
                tile[index] =
                    isFloat
                        ? Value(builder, partial[index], f32)
                        : tile[index] + Value(builder, builder.CreateFPToSI(partial[index], builder.getInt32Ty()), s32);
        }
    }
}

} // namespace

MatrixShape::MatrixShape(const Instruction &instruction) {
    llvm::StringRef text = instruction.modifier("shape");
    for (unsigned *size : {&m, &n, &k}) {
        text = text.drop_front();
        text.consumeInteger(10, *size);
    }
    transposed = m < n;
    if (transposed)
        std::swap(m, n);
}

Fragment::Fragment(Role role, Type type, MatrixShape shape)
    : role(role), element(type.bits == 1 ? b32 : type), lines(role == Role::B ? shape.n : shape.m),
      length(role == Role::Accumulator ? shape.n : shape.k * type.bits / element.bits),
      run(role == Role::Accumulator ? 2 : std::max(32 / element.bits, 1)) {}

// Larger shapes are tiles of 16 rows or 8 columns, one after another.
unsigned Fragment::indexOf(unsigned line, unsigned turn) const {
    const unsigned tile = role == Role::B ? 1 : std::min(linesPerLane(), 2U);
    return ((line / tile * runsPerLine() + turn) * tile + line % tile) * run;
}

// A run of matrix instructions meets once, and so stays one basic block, as long as nothing parts the lanes or writes
// memory that another lane may read.
void meetWarp(Emitter &op) {
    for (const llvm::Instruction &earlier : llvm::reverse(*op.builder().GetInsertBlock())) {
        const std::optional<Primitive> primitive = primitiveOf(&earlier);
        const auto *members =
            primitive == Primitive::WarpSync ? llvm::dyn_cast<llvm::ConstantInt>(earlier.getOperand(0)) : nullptr;
        if (members && members->isMinusOne())
            return;
        const auto *slot = llvm::dyn_cast_or_null<llvm::AllocaInst>(llvm::getLoadStorePointerOperand(&earlier));
        if (earlier.mayWriteToMemory() && !slot && primitive != Primitive::WarpPermute &&
            primitive != Primitive::WarpProduct)
            break;
    }
    op.primitive(Primitive::WarpSync, {UINT32_MAX});
}

Value fromLane(Value value, Value lane) {
    llvm::CallInst *call = callPrimitive(value.builder(), Primitive::WarpPermute, {value.ir(), lane.ir()});
    return {value.builder(), call, value.type()};
}

Values readFragment(Emitter &op, std::string_view operand, Type element) {
    Values elements;
    for (const Value &word : op.readVector(operand))
        std::ranges::copy(word.type().bits == element.bits ? Values{word.as(element)} : split(word, element),
                          std::back_inserter(elements));
    return elements;
}

void writeFragment(Emitter &op, std::string_view operand, const Values &elements) {
    const Type type = op.operandType(operand);
    const size_t perRegister = type.bits / elements[0].type().bits;
    Values registers;
    for (size_t index = 0; index < op.length(operand); ++index) {
        const auto parts = std::span(elements).subspan(index * perRegister % elements.size(), perRegister);
        registers.push_back((perRegister == 1 ? parts[0] : concatenate(parts)).as(type));
    }
    op.writeVector(operand, registers);
}

void multiplyMatrices(Emitter &op, Type d, Type a, Type b, Type c) {
    const MatrixShape shape(op);
    MatrixShape stored = shape;
    stored.k /= op.given("e") ? 2 : 1;
    const Fragment accumulator(Role::Accumulator, c, shape);
    const bool saturates = op.has("satfinite");

    meetWarp(op);
    const Values start = numbersOf(op, "c", accumulator);
    Values sums = saturates ? Values(start.size(), op.constant(s32, 0)) : start;
    const Factor left(op, shape.transposed ? "b" : "a", {Role::A, a, stored});
    const Factor right(op, shape.transposed ? "a" : "b", {Role::B, b, shape});
    if (shape.m >= 16 && !op.given("e") && !op.has("popc"))
        accumulateTiles(sums, accumulator, left, right);
    else
        Product(op, left, right).accumulate(sums, accumulator);
    for (size_t index = 0; index < sums.size(); ++index) {
        if (saturates)
            sums[index] = intrinsic("sadd.sat", {start[index], sums[index]});
        else if (d.isFloat())
            sums[index] = arithmeticResult(narrow(sums[index], d));
    }
    writeFragment(op, "d", sums);
}

} // namespace microcuda::ptx

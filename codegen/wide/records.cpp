// Given one long shuffle, LLVM would move many of the elements one by one. Every vector unit is quick to move whole
// chunks of 16 bytes, and to interleave two vectors within their chunks, so a transposition is spelt out in those.
#include "codegen/wide/records.h"

#include "codegen/kernel.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>

#include <bit>

namespace microcuda::codegen {
namespace {

constexpr unsigned chunkBits = 128;

// The records of as many lanes as a chunk has elements take one chunk for each field. Row j collects the jth of
// each such set. Rows then hold the right lanes in each chunk, and what is left is a transposition within chunks.
class Transposition {
public:
    Transposition(Lanes &lanes, Type *element, unsigned fields, unsigned count)
        : lanes(lanes), fields(fields), count(count), chunk(chunkBits / element->getScalarSizeInBits()),
          side(std::min(fields, chunk)) {}

    bool isPossible() const { return fields > 1 && std::has_single_bit(fields) && chunk <= 4 && chunk <= count; }

    SmallVector<Value *> split(Value *records) {
        SmallVector<Value *> result;
        for (unsigned square = 0; square < fields / side; ++square) {
            SmallVector<Value *> rows;
            for (unsigned row = square; row < fields; row += fields / side)
                rows.push_back(lanes.concatenate(map_to_vector(
                    seq(count / chunk), [&](unsigned set) { return chunkOf(records, set * fields + row); })));
            for (unsigned done = 1; done < side; done *= 2)
                rows = unzip(rows);
            result.append(rows);
        }
        return result;
    }

    Value *join(ArrayRef<Value *> vectors) {
        SmallVector<Value *> chunks(fields * count / chunk);
        for (unsigned square = 0; square < fields / side; ++square) {
            SmallVector<Value *> rows(vectors.slice(square * side, side));
            for (unsigned done = 1; done < side; done *= 2)
                rows = zip(rows);
            for (auto [index, row] : enumerate(rows))
                for (unsigned set = 0; set < count / chunk; ++set)
                    chunks[set * fields + index * (fields / side) + square] = chunkOf(row, set);
        }
        return lanes.concatenate(chunks);
    }

private:
    Value *chunkOf(Value *vector, unsigned index) {
        return lanes.CreateShuffleVector(vector, createSequentialMask(index * chunk, chunk, 0));
    }

    // `sourceOf` counts through a chunk of the first vector and then the same chunk of the second.
    Value *withinChunks(Value *first, Value *second, function_ref<unsigned(unsigned)> sourceOf) {
        const auto sources = map_to_vector(seq(count), [&](unsigned place) -> int {
            const unsigned source = sourceOf(place % chunk);
            return source / chunk * count + place / chunk * chunk + source % chunk;
        });
        return lanes.CreateShuffleVector(first, second, sources);
    }

    // The even elements of each pair of rows, then the odd ones.
    SmallVector<Value *> unzip(ArrayRef<Value *> rows) {
        SmallVector<Value *> result;
        for (const unsigned parity : {0, 1})
            for (unsigned row = 0; row < side; row += 2)
                result.push_back(withinChunks(rows[row], rows[row + 1], [&](unsigned at) { return 2 * at + parity; }));
        return result;
    }

    SmallVector<Value *> zip(ArrayRef<Value *> rows) {
        SmallVector<Value *> result;
        for (unsigned row = 0; row < side / 2; ++row)
            for (const unsigned start : {0U, chunk / 2})
                result.push_back(withinChunks(rows[row], rows[row + side / 2],
                                              [&](unsigned at) { return at % 2 * chunk + start + at / 2; }));
        return result;
    }

    Lanes &lanes;
    unsigned fields, count;
    unsigned chunk; // in elements
    unsigned side;  // the rows that are transposed together
};

Type *integers(Lanes &lanes, unsigned bits) { return lanes.vectorType(lanes.getIntNTy(bits)); }

// Records of three bytes, such as pixels, are handled as words with a byte to spare. Four fill three words, or with the
// spare bytes a chunk, so the words are first moved to their chunks and the bytes then within them.
bool areByteTriples(Type *element, unsigned fields, unsigned count) {
    return fields == 3 && element->getScalarType()->isIntegerTy(8) && count % 4 == 0;
}

// Takes `vector` for integers of that many bits.
Value *rearrange(Lanes &lanes, Value *vector, unsigned bits, unsigned length, function_ref<int(unsigned)> sourceOf) {
    auto *type = FixedVectorType::get(lanes.getIntNTy(bits), vector->getType()->getPrimitiveSizeInBits() / bits);
    return lanes.CreateShuffleVector(lanes.CreateBitCast(vector, type), map_to_vector(seq(length), sourceOf));
}

Value *padTriples(Lanes &lanes, Value *records) {
    const auto packed = [](unsigned at) { return at / 4 * 3 + std::min(at % 4, 2U); };
    Value *chunks = rearrange(lanes, records, 32, lanes.count, packed);
    Value *bytes =
        rearrange(lanes, chunks, 8, 4 * lanes.count, [&](unsigned at) { return at / 16 * 16 + packed(at % 16); });
    return lanes.CreateBitCast(bytes, integers(lanes, 32));
}

Value *unpadTriples(Lanes &lanes, Value *words) {
    const auto padded = [](unsigned at) { return at / 3 * 4 + at % 3; };
    Value *chunks =
        rearrange(lanes, words, 8, 4 * lanes.count, [&](unsigned at) { return at / 16 * 16 + padded(at % 16) % 16; });
    Value *records = rearrange(lanes, chunks, 32, lanes.count, [&](unsigned at) { return padded(at) % lanes.count; });
    return lanes.CreateBitCast(records, chunks->getType());
}

// A long shuffle, as shuffles of two registers each.
Value *shuffleByRegisters(Lanes &lanes, Value *vector, ArrayRef<int> sources) {
    const unsigned bits = vector->getType()->getScalarSizeInBits();
    const int width = 8 * vectorRegistersOf(lanes.target).bytes / bits;
    if (!lanes.hasGathers() || bits < 32 || sources.size() % width != 0)
        return lanes.CreateShuffleVector(vector, sources);
    SmallVector<Value *> results;
    for (; !sources.empty(); sources = sources.drop_front(width)) {
        Value *result = PoisonValue::get(FixedVectorType::get(vector->getType()->getScalarType(), width));
        SmallVector<int> steps(width, PoisonMaskElem);
        SmallSetVector<int, 8> registers;
        for (const int source : sources.take_front(width))
            if (source >= 0)
                registers.insert(source / width);
        for (const int next : registers) {
            for (const int at : seq(width)) {
                if (sources[at] >= 0 && sources[at] / width == next)
                    steps[at] = width + sources[at] % width;
                else if (steps[at] >= 0)
                    steps[at] = at;
            }
            Value *part = lanes.CreateShuffleVector(vector, createSequentialMask(next * width, width, 0));
            result = lanes.CreateShuffleVector(result, part, steps);
        }
        results.push_back(result);
    }
    return lanes.concatenate(results);
}

// Follows an element back through shuffles.
std::pair<Value *, int> originOf(Value *vector, int index) {
    while (auto *shuffle = dyn_cast<ShuffleVectorInst>(vector)) {
        const int source = shuffle->getMaskValue(index);
        if (source == PoisonMaskElem)
            break;
        const int length = cast<FixedVectorType>(shuffle->getOperand(0)->getType())->getNumElements();
        vector = shuffle->getOperand(source / length);
        index = source % length;
    }
    return {vector, index};
}

} // namespace

SmallVector<Value *> splitRecords(Lanes &lanes, Value *records, unsigned fields) {
    if (fields == 1)
        return {records};
    if (areByteTriples(records->getType(), fields, lanes.count))
        return to_vector(drop_end(unpackFields(lanes, padTriples(lanes, records), 4)));
    if (Transposition transposition(lanes, records->getType(), fields, lanes.count); transposition.isPossible())
        return transposition.split(records);
    return map_to_vector(seq(fields), [&](unsigned field) {
        return shuffleByRegisters(lanes, records, createStrideMask(field, fields, lanes.count));
    });
}

Value *joinRecords(Lanes &lanes, ArrayRef<Value *> fields) {
    if (fields.size() == 1)
        return fields[0];
    const unsigned count = cast<FixedVectorType>(fields[0]->getType())->getNumElements();
    if (areByteTriples(fields[0]->getType(), fields.size(), count))
        return unpadTriples(lanes, packFields(lanes, fields, 4)[0]);
    if (Transposition transposition(lanes, fields[0]->getType(), fields.size(), count); transposition.isPossible())
        return transposition.join(fields);
    SmallVector<Value *> all(fields);
    all.resize(std::bit_ceil(fields.size()), PoisonValue::get(fields[0]->getType()));
    SmallVector<int> sources = createInterleaveMask(count, fields.size());
    sources.resize(count * all.size(), PoisonMaskElem);
    return shuffleByRegisters(lanes, lanes.concatenate(all), sources);
}

Value *mixLanes(Lanes &lanes, Constant *choices, Value *yes, Value *no) {
    const auto isYes = [&](unsigned lane) { return choices->getAggregateElement(lane)->isOneValue(); };
    const auto originAt = [&](unsigned lane) { return originOf(isYes(lane) ? yes : no, lane); };
    SmallVector<Value *> pieces;
    for (unsigned first = 0, lane = 1; lane <= lanes.count; ++lane) {
        const auto [source, start] = originAt(first);
        if (lane < lanes.count && originAt(lane) == std::pair<Value *, int>(source, start + lane - first))
            continue;
        pieces.push_back(lanes.CreateShuffleVector(source, createSequentialMask(start, lane - first, 0)));
        first = lane;
        if (pieces.back()->getType() != pieces[0]->getType() ||
            lane < chunkBits / yes->getType()->getScalarSizeInBits()) {
            const auto sources = [&](unsigned at) -> int { return isYes(at) ? at : lanes.count + at; };
            return lanes.CreateShuffleVector(yes, no, map_to_vector(seq(lanes.count), sources));
        }
    }
    return lanes.concatenate(pieces);
}

SmallVector<Value *> packFields(Lanes &lanes, ArrayRef<Value *> fields, unsigned perWord) {
    if (perWord == 1)
        return to_vector(fields);
    const unsigned bits = fields[0]->getType()->getScalarSizeInBits();
    SmallVector<Value *> words;
    for (auto [index, field] : enumerate(fields)) {
        Value *part =
            lanes.CreateZExt(lanes.CreateBitCast(field, integers(lanes, bits)), integers(lanes, bits * perWord));
        if (index % perWord == 0)
            words.push_back(part);
        else
            words.back() = lanes.CreateOr(words.back(), lanes.CreateShl(part, index % perWord * bits));
    }
    return words;
}

SmallVector<Value *> unpackFields(Lanes &lanes, ArrayRef<Value *> words, unsigned perWord) {
    if (perWord == 1)
        return to_vector(words);
    const unsigned bits = words[0]->getType()->getScalarSizeInBits() / perWord;
    SmallVector<Value *> fields;
    for (Value *word : words)
        for (unsigned index = 0; index < perWord; ++index)
            fields.push_back(lanes.CreateTrunc(lanes.CreateLShr(word, index * bits), integers(lanes, bits)));
    return fields;
}

} // namespace microcuda::codegen

// Picks, from the shape of the address, the cheapest way to move each lane's record:
//
//  - Where the lanes lie at known offsets from a base, a few vector accesses cover them, with a shuffle if they are
//    not in lane order. That needs all lanes active, or a masked instruction, or a window, where idle lanes do no harm.
//  - The same, after a check, where they are only likely to lie so.
//  - Otherwise a gather or a scatter, if the CPU has one.
//  - Otherwise, and whenever a check on the first way fails, a loop over the active lanes.
//
// In between, records are one vector, as records.h describes.
#include "codegen/wide/memory.h"

#include "codegen/kernel.h"
#include "codegen/wide/records.h"
#include "codegen/wide/streaming.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>

#include <bit>
#include <numeric>

namespace microcuda::codegen {
namespace {

// Elements that are read for each one that is wanted, at most.
constexpr unsigned sparsestLoad = 4;
constexpr unsigned mostPiecesWhenSaving = 8;
constexpr unsigned wordBytes = 4;

// Each element of a vector access is indivisible, so fences alone give it the order of an atomic access. A fence
// for this thread alone emits nothing, and keeps LLVM from merging or moving the access.
void fenceBefore(Lanes &lanes, AtomicOrdering order) {
    if (order != AtomicOrdering::NotAtomic)
        lanes.CreateFence(AtomicOrdering::AcquireRelease,
                          isReleaseOrStronger(order) ? SyncScope::System : SyncScope::SingleThread);
}

void fenceAfter(Lanes &lanes, AtomicOrdering order) {
    if (isAcquireOrStronger(order))
        lanes.CreateFence(order);
}

// Lanes that one vector access covers.
struct Piece {
    unsigned firstLane, lanes;
    int64_t offset;           // from the group's base
    unsigned span;            // in elements
    SmallVector<int> sources; // for each element of the lanes' records, where it is in the span

    bool isInOrder() const { return sources.size() == span && ShuffleVectorInst::isIdentityMask(sources, span); }
};

class Access {
public:
    Access(Lanes &lanes, Type *element, unsigned fields, Align alignment, bool isAtomic, const Address &address,
           Value *mask)
        : lanes(lanes), element(element), size(element->getPrimitiveSizeInBits() / 8), fields(fields),
          alignment(alignment), isWholeAtomic(isAtomic && size > 8), address(address), shape(address.value.shape),
          mask(mask) {}

    Value *load() {
        if (!hasKnownOffsets())
            return ifAsGuessed([](Access &access) { return access.load(); }, [&] { return loadIrregular(); });
        plan(/*mayHaveGaps=*/true);
        const auto plain = [&] { return loadPieces(false); };
        const auto byLane = [&] { return loadByLane(false); };
        if (isTooScattered())
            return byLane();
        const auto masked = [&] { return lanes.ifLikely(isRegular(false), [&] { return loadPieces(true); }, byLane); };
        if (idleLanesAreHarmless())
            return plain();
        if (!areInOrder() || Lanes::isFull(mask) || !(lanes.hasMaskRegisters() || canGather()))
            return lanes.ifLikely(isRegular(true), plain, byLane);
        if (lanes.hasMaskRegisters() && (address.window || lanes.savesCode))
            return masked();
        // On AMD's processors a masked load takes twice as long over memory that is not cached, so full gangs avoid it.
        return lanes.ifLikely(isRegular(true), plain, masked);
    }

    // Returns null, as ifLikely wants of something that has no result.
    Value *store(Value *records) {
        const auto byLane = [&] { return storeByLane(records, false); };
        const auto scatter = [&]() -> Value * {
            if (!canGather() || !lanes.hasMaskRegisters())
                return storeByLane(records, true);
            lanes.CreateMaskedScatter(records, pointers(indexed()), alignment, lanes.flagsOf(mask));
            return nullptr;
        };
        if (!hasKnownOffsets())
            return ifAsGuessed([&](Access &access) { return access.store(records); }, scatter);
        plan(/*mayHaveGaps=*/false);
        if (isTooScattered())
            return byLane();
        const bool isMasked = areInOrder() && (lanes.hasMaskRegisters() || idleLanesAreHarmless());
        const auto byPiece = [&](bool masked) -> Value * {
            for (const Piece &piece : pieces)
                storePiece(piece, records, masked);
            return nullptr;
        };
        const auto partly = [&] {
            if (isMasked || !areInOrder() || !canGather() || lanes.savesCode || Lanes::isFull(mask))
                return byLane();
            // On AMD's processors AVX2's masked store takes as long as the loop does for a quarter of its lanes.
            Value *active = lanes.CreateUnaryIntrinsic(Intrinsic::ctpop, mask);
            Value *isDense = lanes.CreateICmpUGT(active, ConstantInt::get(active->getType(), lanes.count / 4));
            return lanes.ifLikely(lanes.CreateAnd(isDense, isRegular(false)), [&] { return byPiece(true); }, byLane);
        };
        const auto inGeneral = [&] {
            return lanes.ifLikely(isRegular(!isMasked), [&] { return byPiece(isMasked); }, partly);
        };
        if (isMasked && lanes.bypassesCaches && !address.window) // which no masked store does
            return lanes.ifLikely(isRegular(true), [&] { return byPiece(false); }, inGeneral);
        return inGeneral();
    }

private:
    Type *vectorOf(unsigned elements) const { return FixedVectorType::get(element, elements); }
    bool hasKnownOffsets() const { return !shape.isVarying() && !shape.index && size <= 8; }
    bool canGather() const { return lanes.hasGathers() && fields == 1 && (size == 4 || size == 8); }
    bool isTooScattered() const { return lanes.savesCode && pieces.size() > mostPiecesWhenSaving; }
    bool areInOrder() const {
        return fields == 1 && all_of(pieces, [](const Piece &piece) { return piece.isInOrder() && piece.lanes >= 4; });
    }

    bool idleLanesAreHarmless() const {
        const auto [least, most] = std::ranges::minmax(shape.offsets);
        return address.window && shape.wraps.empty() &&
               static_cast<uint64_t>(most) - least + size * fields <= McFrameMargin - Lanes::scratchBytes;
    }

    // A guess is worth its check if the lanes would then lie close together.
    Value *ifAsGuessed(function_ref<Value *(Access &)> regular, function_ref<Value *()> irregular) {
        const auto [least, most] = std::ranges::minmax(address.likely.offsets);
        const bool isClose = size <= 8 && static_cast<uint64_t>(most) - least < 2 * lanes.count * size * fields;
        const std::optional<Address::Guess> guess = isClose && !lanes.savesCode ? address.guess(lanes) : std::nullopt;
        if (!guess)
            return irregular();
        Access guessed(lanes, element, fields, alignment, false, guess->address, lanes.allLanes());
        Value *holds = lanes.CreateAnd(guess->holds, lanes.CreateICmpEQ(mask, lanes.allLanes()));
        return lanes.ifLikely(holds, [&] { return regular(guessed); }, irregular);
    }

    // Whether no active lane wrapped and, if that is asked for, all are active.
    Value *isRegular(bool needsAllLanes) {
        Value *irregular = needsAllLanes ? lanes.CreateNot(mask) : lanes.noLanes();
        for (Value *wrapped : address.value.wrapMasks())
            irregular = lanes.CreateOr(irregular, wrapped);
        return lanes.CreateIsNull(irregular);
    }

    void plan(bool mayHaveGaps) {
        for (unsigned first = 0; first < lanes.count; first += shape.group)
            cover(first, shape.group, mayHaveGaps);
    }

    void cover(unsigned first, unsigned count, bool mayHaveGaps) {
        const ArrayRef<int64_t> offsets = ArrayRef(shape.offsets).slice(first, count);
        const auto [least, most] = std::ranges::minmax(offsets);
        const uint64_t span = (static_cast<uint64_t>(most) - least) / size + fields;
        if (span <= sparsestLoad * count * fields &&
            all_of(offsets, [&](int64_t at) { return (at - least) % size == 0; })) {
            Piece piece = {first, count, least, static_cast<unsigned>(span)};
            for (const int64_t at : offsets)
                append_range(piece.sources, seq<int>((at - least) / size, (at - least) / size + fields));
            const size_t used = SmallDenseSet<int, McWarpSize>(from_range, piece.sources).size();
            // A gap lies between two addresses that are read, and is far smaller than a page.
            if (used == span || (mayHaveGaps && count <= Shape::smallestGroup && span <= sparsestLoad * used)) {
                pieces.push_back(piece);
                return;
            }
        }
        cover(first, count / 2, mayHaveGaps);
        cover(first + count / 2, count / 2, mayHaveGaps);
    }

    Value *pointerTo(const Piece &piece, bool mayBeIdle) {
        const unsigned group = piece.firstLane / shape.group;
        Value *base = address.value.parts[group];
        if (mayBeIdle && shape.groups() > 1 && !Lanes::isFull(mask))
            return address.harmlessPointer(lanes, base, lanes.lanesFrom(mask, group * shape.group, shape.group),
                                           piece.offset);
        return address.pointer(lanes, base, piece.offset);
    }

    Value *loadPieces(bool isMasked) {
        SmallVector<Value *> loaded;
        for (const Piece &piece : pieces) {
            Type *type = vectorOf(piece.span);
            Value *pointer = pointerTo(piece, idleLanesAreHarmless());
            Value *span =
                isMasked && !Lanes::isFull(mask)
                    ? lanes.CreateMaskedLoad(type, pointer, alignment, flagsOf(piece), Constant::getNullValue(type))
                    : static_cast<Value *>(lanes.CreateAlignedLoad(type, pointer, alignment));
            loaded.push_back(piece.isInOrder() ? span : lanes.CreateShuffleVector(span, piece.sources));
            // Halves join as soon as both are there, since only vectors of one length can be concatenated.
            while (loaded.size() > 1 && loaded.back()->getType() == loaded.end()[-2]->getType()) {
                Value *second = loaded.pop_back_val();
                loaded.back() = lanes.concatenate({loaded.back(), second});
            }
        }
        const unsigned length = lanes.count * fields, padding = std::bit_ceil(length) - length;
        return padding == 0 ? loaded[0]
                            : lanes.CreateShuffleVector(loaded[0], createSequentialMask(0, length, padding));
    }

    Value *flagsOf(const Piece &piece) { return lanes.flagsOf(lanes.lanesFrom(mask, piece.firstLane, piece.lanes)); }

    void storePiece(const Piece &piece, Value *records, bool isMasked) {
        SmallVector<int> writers(piece.span);
        for (auto [index, source] : enumerate(piece.sources))
            writers[source] = piece.firstLane * fields + index;
        const auto store = [&](Value *vector, Value *pointer) {
            if (address.window)
                lanes.CreateAlignedStore(vector, pointer, alignment);
            else
                storeOutput(lanes, vector, pointer, alignment);
        };
        if (!isMasked || Lanes::isFull(mask)) {
            Value *pointer = pointerTo(piece, false);
            for (unsigned done = 0, part = 0; done < piece.span; done += part) {
                part = std::bit_floor(piece.span - done);
                store(lanes.CreateShuffleVector(records, ArrayRef(writers).slice(done, part)),
                      offsetBy(lanes, pointer, done * size));
            }
            return;
        }
        Value *span = lanes.CreateShuffleVector(records, writers);
        const bool blends = !lanes.hasMaskRegisters() && idleLanesAreHarmless();
        Value *pointer = pointerTo(piece, blends);
        if (blends)
            store(lanes.CreateSelect(flagsOf(piece), span, lanes.loadForBlending(span->getType(), pointer, alignment)),
                  pointer);
        else
            lanes.CreateMaskedStore(span, pointer, alignment, flagsOf(piece));
    }

    // A scalar base and signed 32-bit indices, which gather twice as many lanes at once as pointers do.
    struct Indexed {
        Value *base, *indices;
        unsigned scale;
    };

    std::optional<Indexed> indexed() {
        if (address.window)
            return Indexed{offsetBy(lanes, address.window, address.displacement), lanes.vectorOf(address.value), 1};
        const int64_t scale = shape.index ? shape.index->scale : 0;
        if (scale < 1 || scale > 8 || !std::has_single_bit<uint64_t>(scale) || shape.groups() > 1)
            return std::nullopt;
        Value *indices = address.value.parts.back();
        const int64_t bias = shape.index->isSigned ? 0 : 1LL << 31;
        if (bias != 0)
            indices = lanes.CreateXor(indices, bias);
        return Indexed{address.pointer(lanes, address.value.parts[0], bias * scale), indices,
                       static_cast<unsigned>(scale)};
    }

    Value *pointers(const std::optional<Indexed> &at) {
        return at ? lanes.CreateGEP(lanes.getIntNTy(at->scale * 8), at->base, at->indices)
                  : address.pointer(lanes, lanes.vectorOf(address.value));
    }

    Value *gather(Type *type, Value *pointers) {
        return lanes.CreateMaskedGather(type, pointers, alignment, lanes.flagsOf(mask), Constant::getNullValue(type));
    }

    // No CPU gathers less than a word, but the aligned word round an element lies in the same page.
    Value *gatherFromWords(const Indexed &at) {
        Value *skew = lanes.CreateAnd(lanes.CreatePtrToInt(at.base, lanes.getInt64Ty()), wordBytes - 1);
        const unsigned perWord = std::max(wordBytes / at.scale, 1U);
        Value *bytes = lanes.CreateAdd(lanes.CreateShl(lanes.CreateAnd(at.indices, perWord - 1), Log2_32(at.scale)),
                                       lanes.splat(lanes.CreateTrunc(skew, lanes.getInt32Ty())));
        const Indexed words = {lanes.CreatePtrAdd(at.base, lanes.CreateNeg(skew)),
                               lanes.CreateAdd(lanes.CreateAShr(at.indices, Log2_32(perWord)),
                                               lanes.CreateLShr(bytes, Log2_32(wordBytes))),
                               perWord * at.scale};
        Value *bits = lanes.CreateLShr(gather(bytes->getType(), pointers(words)),
                                       lanes.CreateShl(lanes.CreateAnd(bytes, wordBytes - 1), 3));
        return lanes.CreateBitCast(lanes.CreateTrunc(bits, lanes.vectorType(lanes.getIntNTy(8 * size))),
                                   vectorOf(lanes.count));
    }

    Value *loadIrregular() {
        if (auto *known = dyn_cast<ConstantInt>(mask); known && known->getValue().popcount() * 4 <= lanes.count)
            return loadByLane(false); // a gather costs as much for idle lanes, and a tile's edge has few others
        if (canGather())
            return gather(vectorOf(lanes.count), pointers(indexed()));
        const bool liesInWord = fields == 1 && size < wordBytes && alignment >= size && lanes.count > 1;
        const std::optional<Indexed> at = liesInWord && lanes.hasGathers() ? indexed() : std::nullopt;
        return at ? gatherFromWords(*at) : loadByLane(true);
    }

    // Copies each active lane's record between memory and `buffer`.
    void copyByLane(Value *buffer, bool toMemory, bool isUsual) {
        Type *record = fields == 1 ? element : vectorOf(fields);
        const Align aligned = isWholeAtomic ? Align(size) : alignment;
        const auto copy = [&](Value *lane, ArrayRef<Value *> own) {
            Value *memory = address.pointer(lanes, own[0]);
            Value *slot =
                lanes.CreateGEP(ArrayType::get(element, fields), buffer, lanes.CreateZExt(lane, lanes.getInt64Ty()));
            LoadInst *load = lanes.CreateAlignedLoad(record, toMemory ? slot : memory, aligned);
            StoreInst *store = lanes.CreateAlignedStore(load, toMemory ? memory : slot, aligned);
            if (isWholeAtomic && toMemory)
                store->setAtomic(AtomicOrdering::Monotonic);
            else if (isWholeAtomic)
                load->setAtomic(AtomicOrdering::Monotonic);
        };
        isUsual ? lanes.forEachLaneQuickly(mask, address.value, copy) : lanes.forEachLane(mask, address.value, copy);
    }

    Value *loadByLane(bool isUsual) {
        copyByLane(lanes.scratch(1), false, isUsual);
        return lanes.CreateAlignedLoad(vectorOf(lanes.count * std::bit_ceil(fields)), lanes.scratch(1),
                                       Lanes::vectorAlignment);
    }

    Value *storeByLane(Value *records, bool isUsual) {
        lanes.CreateAlignedStore(records, lanes.scratch(1), Lanes::vectorAlignment);
        copyByLane(lanes.scratch(1), true, isUsual);
        return nullptr;
    }

    Lanes &lanes;
    Type *element;
    unsigned size;
    unsigned fields;
    Align alignment;
    bool isWholeAtomic;
    const Address &address;
    const Shape &shape;
    Value *mask;
    SmallVector<Piece, 4> pieces;
};

// How many fields of this type move as one integer. Words must lie a whole number of words apart, if that is known.
unsigned fieldsPerWord(Type *type, unsigned fields, const Address &address) {
    const int64_t size = type->getPrimitiveSizeInBits() / 8;
    const int64_t word = std::gcd(size * fields, wordBytes);
    const bool fits = word > size && all_of(address.likely.offsets, [&](int64_t at) { return at % word == 0; });
    return fits ? word / size : 1;
}

Align alignmentOf(Type *field) { return Align(std::min<uint64_t>(field->getPrimitiveSizeInBits() / 8, 8)); }

} // namespace

Wide widenUniformLoad(Lanes &lanes, LoadInst &load, const Address &address, const Shape &shape, Value *mask) {
    Wide result = {shape, withoutPointers(load.getType(), load.getDataLayout())};
    fenceBefore(lanes, load.getOrdering());
    for (unsigned first = 0; first < lanes.count; first += shape.group) {
        Value *base = lanes.baseOf(address.value, first);
        Value *pointer = shape.groups() > 1 && !Lanes::isFull(mask)
                             ? address.harmlessPointer(lanes, base, lanes.lanesFrom(mask, first, shape.group))
                             : address.pointer(lanes, base);
        LoadInst *scalar = lanes.CreateAlignedLoad(result.type, pointer, load.getAlign());
        scalar->copyMetadata(load, LLVMContext::MD_invariant_load);
        if (load.isAtomic())
            scalar->setAtomic(AtomicOrdering::Monotonic);
        result.parts.push_back(scalar);
    }
    fenceAfter(lanes, load.getOrdering());
    return result;
}

SmallVector<Wide, 4> widenLoad(Lanes &lanes, LoadInst &first, ArrayRef<Type *> fields, const Address &address,
                               Value *mask) {
    fenceBefore(lanes, first.getOrdering());
    const unsigned perWord = fieldsPerWord(fields[0], fields.size(), address);
    const unsigned words = fields.size() / perWord;
    Type *word = perWord == 1 ? fields[0] : lanes.getIntNTy(perWord * fields[0]->getPrimitiveSizeInBits());
    Value *records = Access(lanes, word, words, alignmentOf(fields[0]), first.isAtomic(), address, mask).load();
    fenceAfter(lanes, first.getOrdering());

    SmallVector<Wide, 4> values;
    for (auto [field, type] : zip(unpackFields(lanes, splitRecords(lanes, records, words), perWord), fields))
        values.push_back(lanes.varying(lanes.CreateBitCast(field, lanes.vectorType(type))));
    return values;
}

void widenStore(Lanes &lanes, StoreInst &first, ArrayRef<Wide> fields, const Address &address, Value *mask) {
    fenceBefore(lanes, first.getOrdering());
    if (fields.size() == 1 && address.value.shape.isUniform()) {
        // Of lanes that store to one place, any may win.
        Value *value = fields[0].parts[0];
        if (!fields[0].shape.isUniform())
            value = lanes.CreateExtractElement(lanes.vectorOf(fields[0]), lanes.firstLane(mask));
        StoreInst *scalar =
            lanes.CreateAlignedStore(value, address.pointer(lanes, address.value.parts[0]), first.getAlign());
        if (first.isAtomic())
            scalar->setAtomic(AtomicOrdering::Monotonic);
    } else {
        Type *type = fields[0].type;
        const auto vectors = map_to_vector(fields, [&](const Wide &field) {
            return lanes.CreateBitCast(lanes.vectorOf(field), lanes.vectorType(type));
        });
        const SmallVector<Value *> words = packFields(lanes, vectors, fieldsPerWord(type, fields.size(), address));
        Access(lanes, words[0]->getType()->getScalarType(), words.size(), alignmentOf(type), first.isAtomic(), address,
               mask)
            .store(joinRecords(lanes, words));
    }
    fenceAfter(lanes, first.getOrdering());
}

// Only where a few lines cover the whole gang, or are likely to.
void widenPrefetch(Lanes &lanes, const Address &address) {
    constexpr size_t maxLines = 16;
    const bool isGuess = address.value.shape.isVarying() || address.value.shape.index;
    const Shape &shape = isGuess ? address.likely : address.value.shape;
    if (shape.isVarying() || shape.index)
        return;
    SmallSetVector<std::pair<unsigned, int64_t>, maxLines> lines;
    for (unsigned lane = 0; lane < lanes.count; ++lane)
        lines.insert({lane / shape.group, shape.offsets[lane] & -lineBytes});
    if (lines.size() > maxLines)
        return;
    for (const auto &[group, offset] : lines) {
        Value *base = isGuess ? lanes.CreateExtractElement(lanes.vectorOf(address.value), group * shape.group)
                              : address.value.parts[group];
        createPrefetch(lanes, address.pointer(lanes, base, offset));
    }
}

} // namespace microcuda::codegen

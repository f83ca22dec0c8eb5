#include "codegen/wide/collectives.h"

#include <llvm/Transforms/Utils/LoopUtils.h>

namespace microcuda::codegen {
namespace {

Value *reduce(Lanes &lanes, Value *values, Value *members, ptx::Reduction reduction) {
    // In the order of Reduction.
    constexpr Intrinsic::ID intrinsics[] = {Intrinsic::vector_reduce_add,  Intrinsic::vector_reduce_smin,
                                            Intrinsic::vector_reduce_smax, Intrinsic::vector_reduce_umin,
                                            Intrinsic::vector_reduce_umax, Intrinsic::vector_reduce_and,
                                            Intrinsic::vector_reduce_or,   Intrinsic::vector_reduce_xor};
    const Intrinsic::ID id = intrinsics[static_cast<size_t>(reduction)];
    Value *identity = lanes.splat(getReductionIdentity(id, lanes.getInt32Ty(), {}));
    return lanes.CreateUnaryIntrinsic(id, lanes.blend(members, values, identity));
}

} // namespace

Wide permute(Lanes &lanes, const Wide &value, const Wide &source, const Shape &shape, Value *mask) {
    if (value.shape.isUniform())
        return lanes.convert(value, shape);
    Value *values = lanes.vectorOf(value);
    if (source.shape.isUniform()) {
        Value *chosen = lanes.CreateExtractElement(values, lanes.CreateAnd(source.parts[0], McWarpSize - 1));
        return lanes.convert(lanes.uniform(chosen), shape);
    }
    if (source.shape.isConstant()) {
        SmallVector<int, McWarpSize> sources;
        for (unsigned lane = 0; lane < McWarpSize; ++lane)
            sources.push_back(source.shape.constantAt(lane).getZExtValue() % McWarpSize);
        return lanes.varying(lanes.CreateShuffleVector(values, sources));
    }

    Value *table = lanes.scratch(1);
    lanes.CreateAlignedStore(values, table, Lanes::vectorAlignment);
    Value *sources = lanes.CreateAnd(lanes.vectorOf(source), McWarpSize - 1);
    if (lanes.hasGathers())
        return lanes.varying(
            lanes.CreateMaskedGather(values->getType(), lanes.CreateGEP(value.type, table, sources), Align(4)));
    return lanes.varying(lanes.mapLanes(mask, lanes.varying(sources), value.type, [&](Value *, ArrayRef<Value *> own) {
        return lanes.CreateLoad(value.type, lanes.CreateGEP(value.type, table, own[0]));
    }));
}

Wide widenCollective(Lanes &lanes, CallInst &call, ArrayRef<Wide> operands, const Shape &shape, Value *present,
                     Value *mask) {
    const Primitive primitive = *primitiveOf(&call);
    if (primitive == Primitive::WarpSync)
        return {};
    const Wide &members = operands[0];
    const Wide &value = operands[1];
    if (primitive == Primitive::WarpShuffle)
        return permute(lanes, value, operands[2], shape, mask);

    if (primitive == Primitive::WarpBallot) {
        Value *votes = lanes.intersect(present, lanes.maskOf(value));
        if (!shape.isVarying())
            return lanes.uniform(lanes.intersect(members.parts[0], votes));
        return lanes.varying(lanes.CreateAnd(lanes.vectorOf(members), lanes.splat(votes)));
    }

    Value *values = lanes.vectorOf(value);
    const auto forOneLane = [&](Value *, ArrayRef<Value *> own) {
        Value *partners = lanes.intersect(present, own[0]);
        if (primitive == Primitive::WarpReduce)
            return reduce(lanes, values, partners, static_cast<ptx::Reduction>(constantOperand(call, 2)));
        return lanes.intersect(partners, lanes.maskOf(lanes.varying(lanes.CreateICmpEQ(values, lanes.splat(own[1])))));
    };
    if (!shape.isVarying())
        return lanes.uniform(forOneLane(nullptr, members.parts[0]));
    return lanes.varying(lanes.mapLanes(mask, {members, value}, call.getType(), forOneLane));
}

} // namespace microcuda::codegen

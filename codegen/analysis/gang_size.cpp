// A whole warp is usually best: its scalar work is shared by the most lanes, and each value is several vectors whose
// latencies overlap. Three kinds of kernel do better in parts of a warp, provided that they cannot tell the difference.
//
//  - One with more live values than the CPU has registers for, which would spend its time on spills.
//  - One that mostly moves records, since the whole gang's are held twice while they are transposed.
//  - One whose work is loops that mostly gather, scatter or divide, which a CPU does for one element at a time, and
//    for idle lanes too. Such a kernel may be best run thread by thread: each then walks through consecutive memory.
//
// With AVX-512 a warp is only two vectors, too few to hide their latency, so a light kernel runs two warps as one.
//
// Where blocks are narrower than the gang and are walked along rows, the gang spans several: its accesses are then
// whole vectors, with one address.
#include "codegen/analysis/gang_size.h"

#include "codegen/analysis/meetings.h"
#include "codegen/checks.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/IntrinsicInst.h>

#include <cmath>
#include <map>

namespace microcuda::codegen {
namespace {

constexpr double tripsPerLoop = 8;
constexpr unsigned byLaneCost = 3; // of a gather, a scatter or a division, in other operations on the same lanes

// Measured on AVX2. Some spills are cheap, since most instructions take an operand from memory.
constexpr double overcommitment = 2;
constexpr double divisionCost = 10; // of floats, in other operations; spills hide behind it
constexpr double shufflesPerField = 3;
constexpr double vectorsPerValue = 6;  // in a divergent loop, where any more mostly wait for the slowest lane
constexpr double liveValuesOfPair = 8; // at most; measured on AVX-512

// Collectives need the warp. So does older code that exchanges values through volatile memory with no barrier, and
// the order of lanes shows in what printf writes and what atomics return.
bool seesItsWarp(const Instruction &instruction) {
    if (isCheckNote(&instruction))
        return true;
    if (primitiveOf(&instruction))
        return meetingKindOf(&instruction) != MeetingKind::Barrier;
    if (const auto *call = dyn_cast<CallInst>(&instruction); call && call->isIndirectCall())
        return !isa<UnreachableInst>(call->getNextNode());
    if (isa<LoadInst, StoreInst>(instruction))
        return instruction.isAtomic();
    return instruction.mayWriteToMemory() && !instruction.use_empty();
}

double frequencyOf(const BasicBlock *block, const ShapeAnalysis &analysis) {
    return std::pow(tripsPerLoop, analysis.flow.loops.getLoopDepth(block));
}

// Whether the gang goes through an array side by side, so that a thread alone would use a fraction of each line.
bool isSweep(Instruction &access, const Loop &loop, const ShapeAnalysis &analysis) {
    if (!accesses(access, ptx::GenericSpace) && !accesses(access, ptx::SharedSpace))
        return false;
    Value *address = *addressOperand(access);
    const int64_t stride = std::abs(analysis.likelyShapeOf(address).stride().value_or(0));
    return stride != 0 && stride < lineBytes && !loop.isLoopInvariant(splitDisplacement(address).value);
}

// The most lanes that suit a loop, judging by how much of it is done one lane at a time anyway.
unsigned mostLanesFor(const Loop &loop, const ShapeAnalysis &analysis) {
    const bool isDivergent = analysis.isDivergent(&loop);
    unsigned byLane = 0, others = 0;
    bool scatters = false, sweeps = false;
    for (BasicBlock *block : loop.blocks()) {
        for (Instruction &instruction : *block) {
            sweeps |= isSweep(instruction, loop, analysis);
            if (analysis.isIrregular(instruction)) {
                ++byLane;
                scatters |= isa<StoreInst>(instruction);
            } else if (isDivergent && instruction.isIntDivRem() && !isa<Constant>(instruction.getOperand(1)) &&
                       analysis.shapeOf(&instruction).isVarying()) {
                ++byLane;
            } else if (addressOperand(instruction) ||
                       (analysis.likelyShapeOf(&instruction).isVarying() && !instruction.getType()->isVoidTy())) {
                ++others;
            }
        }
    }
    if (byLane == 0 || byLane * byLaneCost < others)
        return McWarpSize;
    if (scatters || isDivergent)
        return sweeps ? McWarpSize : 1;
    // Lanes that each walk a row, a power of two apart, would otherwise outnumber the ways of the caches.
    return McWarpSize / 2;
}

// The least number of lanes that suits over half of the kernel's work.
unsigned mostLanesForLoops(const ShapeAnalysis &analysis) {
    const auto workOf = [&](ArrayRef<BasicBlock *> blocks) {
        double work = 0;
        for (const BasicBlock *block : blocks)
            work += frequencyOf(block, analysis) * block->size();
        return work;
    };
    std::map<unsigned, double> workByLanes;
    for (const Loop *loop : analysis.flow.loops.getLoopsInPreorder())
        if (loop->isInnermost())
            workByLanes[mostLanesFor(*loop, analysis)] += workOf(loop->getBlocks());
    double wanting = workOf(analysis.flow.blocks()) / 2;
    for (const auto &[lanes, work] : workByLanes) {
        wanting -= work;
        if (wanting < 0)
            return lanes;
    }
    return McWarpSize;
}

unsigned bytesPerLane(Value *value, const ShapeAnalysis &analysis) {
    if (!isa<Instruction>(value) || !value->getType()->isSingleValueType() || !analysis.shapeOf(value).isVarying())
        return 0;
    return std::max<unsigned>(4, analysis.flow.function.getDataLayout().getTypeStoreSize(value->getType()));
}

// Whether there is a known gap between one lane's element and the next lane's.
bool isStrided(Instruction &access, const ShapeAnalysis &analysis) {
    return isa<LoadInst, StoreInst>(access) &&
           std::abs(analysis.likelyShapeOf(*addressOperand(access)).offsets[1]) > sizeOf(access);
}

struct Record {
    unsigned fields = 0, bytes = 0;
};

SmallVector<Record> recordsOf(BasicBlock &block, const ShapeAnalysis &analysis) {
    MapVector<std::pair<Value *, unsigned>, Record> records;
    for (Instruction &access : block) {
        if (isStrided(access, analysis)) {
            Record &record = records[{splitDisplacement(*addressOperand(access)).value, access.getOpcode()}];
            ++record.fields;
            record.bytes += sizeOf(access);
        }
    }
    return to_vector(make_second_range(records));
}

bool usesDivider(const Instruction &instruction) {
    const auto *call = dyn_cast<IntrinsicInst>(&instruction);
    return call ? call->getIntrinsicID() == Intrinsic::sqrt : instruction.getOpcode() == Instruction::FDiv;
}

// Of the typical vector operation.
struct Demand {
    // In bytes for each lane.
    double result = 0;
    double live = 0; // what only passes through a block does not count: it is spilled once, and not in the way
    double record = 0;
    // Shares of all operations.
    double dividing = 0;
    double divergent = 0;
};

Demand demandOf(const ShapeAnalysis &analysis) {
    Demand total;
    double operations = 1, shuffles = 0;
    for (BasicBlock *block : analysis.flow.blocks()) {
        SmallPtrSet<Value *, 32> live;
        unsigned bytes = 0;
        const auto use = [&](Value *value) { bytes += live.insert(value).second ? bytesPerLane(value, analysis) : 0; };
        const auto isElsewhere = [&](const User *user) {
            return isa<PHINode>(user) || cast<Instruction>(user)->getParent() != block;
        };
        for (Instruction &instruction : *block)
            if (any_of(instruction.users(), isElsewhere))
                use(&instruction);

        const double frequency = frequencyOf(block, analysis);
        for (const Record &record : recordsOf(*block, analysis)) {
            total.record += frequency * shufflesPerField * record.fields * record.bytes;
            shuffles += frequency * shufflesPerField * record.fields;
        }
        const Loop *loop = analysis.flow.loops.getLoopFor(block);
        for (Instruction &instruction : reverse(make_range(block->getFirstNonPHIIt(), block->end()))) {
            if (const unsigned own = bytesPerLane(&instruction, analysis)) {
                total.result += frequency * own;
                total.live += frequency * bytes;
                total.dividing += usesDivider(instruction) ? frequency : 0;
                total.divergent += loop && analysis.isDivergent(loop) ? frequency : 0;
                operations += frequency;
                bytes -= live.erase(&instruction) ? own : 0;
            }
            for_each(instruction.operands(), use);
        }
    }
    return {total.result / operations, total.live / operations, total.record / (operations + shuffles),
            total.dividing / operations, total.divergent / operations};
}

// Lanes of a warp can exchange values through plain shared memory with no barrier, as long as they keep in step.
bool mayRelyOnLockstep(const ShapeAnalysis &analysis) {
    SmallPtrSet<const BasicBlock *, 8> readers, writers;
    for (Instruction &access : instructions(analysis.flow.function))
        if (isa<LoadInst, StoreInst>(access) && accesses(access, ptx::SharedSpace))
            (isa<LoadInst>(access) ? readers : writers).insert(analysis.regions.entryOf(access.getParent()));
    return any_of(readers, [&](const BasicBlock *region) { return writers.contains(region); });
}

// Local memory is laid out warp by warp, so it rules out a gang that is not within one.
bool usesLocalMemory(Function &thread) {
    return !thread.getArg(LocalArgument)->use_empty() ||
           any_of(instructions(thread), [](Instruction &access) { return accesses(access, ptx::LocalSpace); });
}

// Lanes that lie apart in global memory need many registers to bring together.
bool canPair(const ShapeAnalysis &warps, const Kernel &kernel) {
    Function &thread = warps.flow.function;
    const auto liesApart = [&](Instruction &access) {
        return isa<LoadInst, StoreInst>(access) && accesses(access, ptx::GenericSpace) &&
               (warps.isIrregular(access) || isStrided(access, warps));
    };
    const unsigned threads = exactThreads(kernel.variant.blocks);
    return kernel.target == CpuTarget::X86V4 && threads != 0 && threads % mostLanes == 0 && !usesLocalMemory(thread) &&
           thread.getInstructionCount() <= longKernel && none_of(instructions(thread), liesApart);
}

unsigned chooseLanes(const ShapeAnalysis &warps, const Kernel &kernel) {
    const Demand demand = demandOf(warps);
    const auto [registers, registerBytes] = vectorRegistersOf(kernel.target);
    const auto fitsRegisters = [&](unsigned lanes) {
        return demand.live * lanes <= overcommitment * (1 + divisionCost * demand.dividing) * registers * registerBytes;
    };
    const auto fits = [&](unsigned lanes) {
        return fitsRegisters(lanes) && 2 * demand.record * lanes <= registers * registerBytes &&
               demand.divergent * demand.result * lanes <= vectorsPerValue * registerBytes;
    };
    unsigned lanes = McWarpSize;
    if (!mayRelyOnLockstep(warps)) {
        lanes = mostLanesForLoops(warps);
        while (lanes > Shape::smallestGroup && !fits(lanes))
            lanes /= 2;
    }
    const bool isLight = fitsRegisters(mostLanes) && demand.live <= liveValuesOfPair * demand.result;
    return lanes == McWarpSize && isLight && canPair(warps, kernel) ? mostLanes : lanes;
}

} // namespace

bool walksRows(const ShapeAnalysis &analysis) {
    Function &thread = analysis.flow.function;
    return isStreaming(thread) &&
           none_of(instructions(thread), [&](Instruction &access) { return analysis.isIrregular(access); });
}

GangSize chooseGangSize(const ShapeAnalysis &warps, const Kernel &kernel) {
    Function &thread = warps.flow.function;
    if (warps.regions.needScheduler() || any_of(instructions(thread), seesItsWarp))
        return warps.gang;
    const unsigned lanes = chooseLanes(warps, kernel);
    const BlockClass &blocks = kernel.variant.blocks;
    const unsigned width = blocks.shape[0];
    const bool spansBlocks = blocks.kind == BlockClass::Kind::Exact && width < lanes && isPowerOf2_32(width) &&
                             width >= Shape::smallestGroup && walksRows(warps) &&
                             !thread.getArg(BlockXArgument)->use_empty() && !usesLocalMemory(thread);
    return {lanes, spansBlocks ? lanes / width : 1};
}

} // namespace microcuda::codegen

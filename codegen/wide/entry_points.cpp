#include "codegen/wide/entry_points.h"

#include "codegen/analysis/gang_size.h"
#include "codegen/wide/linearise.h"
#include "codegen/wide/stages.h"

#include <llvm/Target/TargetMachine.h>

namespace microcuda::codegen {
namespace {

// Drops the per-thread function and all that only it used, and readies the rest for the machine.
void retarget(Kernel &kernel, Function &entryPoint) {
    std::exchange(kernel.function, &entryPoint)->eraseFromParent();
    for (Function &function : make_early_inc_range(kernel.module)) {
        function.removeDeadConstantUsers();
        if (&function != &entryPoint && function.use_empty()) {
            function.eraseFromParent();
        } else if (!function.isDeclaration()) {
            function.setDoesNotThrow();
            function.addFnAttr(Attribute::NullPointerIsValid);
            function.addFnAttr("no-builtins");
            function.addFnAttr("probe-stack", "inline-asm");
            function.addFnAttr("prefer-vector-width", "512");
            function.addFnAttr("min-legal-vector-width", "512");
            // LLVM decides on this before it knows of any spills, and those would then straddle cache lines.
            if (kernel.gangSize > 1)
                function.addFnAttr(Attribute::getWithStackAlignment(function.getContext(), Lanes::vectorAlignment));
        }
    }
    kernel.module.setTargetTriple(kernel.machine.getTargetTriple());
    kernel.module.setDataLayout(kernel.machine.createDataLayout());
}

} // namespace

EntryPoint::EntryPoint(Kernel &kernel, const ShapeAnalysis &analysis, FunctionType *type)
    : function(*Function::Create(type, Function::ExternalLinkage, kernel.variant.symbol, kernel.module)),
      kernel(kernel), analysis(analysis), regions(analysis.regions),
      lanes(function, analysis.gang.lanes, kernel.target), slots(analysis, lanes) {
    lanes.savesCode = kernel.function->getInstructionCount() > longKernel;
    kernel.variant.stateBytesPerWarp = slots.bytes() * McWarpSize / lanes.count;
}

Value *EntryPoint::blockThreads() {
    Value *threads = blockSize(0);
    for (const unsigned axis : {1, 2})
        threads = lanes.CreateMul(threads, blockSize(axis));
    return threads;
}

std::array<Value *, 3> EntryPoint::blockCoordinates(Value *block) {
    std::array<Value *, 3> coordinates = {};
    for (const unsigned axis : {0, 1}) {
        Value *size = lanes.CreateZExt(gridSize(axis), block->getType());
        coordinates[axis] = lanes.CreateTrunc(lanes.CreateURem(block, size), lanes.getInt32Ty());
        block = lanes.CreateUDiv(block, size);
    }
    coordinates[2] = lanes.CreateTrunc(block, lanes.getInt32Ty());
    return coordinates;
}

bool EntryPoint::hasAllLanes(const BasicBlock *entry) const {
    const BlockClass &blocks = kernel.variant.blocks;
    const unsigned multiple = blocks.kind == BlockClass::Kind::Rows ? blocks.shape[0] : exactThreads(blocks);
    return analysis.gang.blocks == 1 && multiple != 0 && multiple % lanes.count == 0 &&
           (pointOf(entry) == 0 || (!regions.losesLanes() && !regions.isSplit(entry)));
}

Gang EntryPoint::gangAt(Value *thread, const std::array<Value *, 3> &block, bool keepsMemory) {
    Value *frame = function.getArg(FrameArgument);
    const auto area = [&](size_t field, unsigned threads, Value *bytes) -> Value * {
        Value *start = loadField(lanes, lanes.getPtrTy(), frame, field);
        if (!keepsMemory)
            return start;
        Value *number = lanes.CreateLShr(thread, Log2_32(threads));
        return lanes.CreatePtrAdd(start, lanes.CreateZExt(lanes.CreateMul(number, bytes), lanes.getInt64Ty()));
    };
    Value *localBytes = launchField(lanes.getInt32Ty(), offsetof(McLaunch, local_bytes));
    return {{function.getArg(LaunchArgument), frame,
             loadField(lanes, lanes.getPtrTy(), frame, offsetof(McFrame, shared)),
             area(offsetof(McFrame, local), McWarpSize, lanes.CreateMul(localBytes, lanes.getInt32(McWarpSize))),
             thread, block[0], block[1], block[2]},
            area(offsetof(McFrame, state), lanes.count, lanes.getInt32(slots.bytes()))};
}

unsigned EntryPoint::pointOf(const BasicBlock *entry) const {
    const auto isEarlier = [&](const BasicBlock *other) {
        return analysis.flow.position(other) < analysis.flow.position(entry);
    };
    return partition_point(regions.entries(), isEarlier) - regions.entries().begin();
}

void EntryPoint::emitRegions(const Gang &gang, Value *point, Value *mask, BasicBlock *done) {
    regionMask = createVariable(function, lanes.maskType());
    lanes.CreateStore(mask, regionMask);
    for (size_t count = regions.entries().size(); count > 0; --count)
        regionCode.push_back(lanes.newBlock("region"));
    BasicBlock *nowhere = lanes.newBlock("nowhere");
    IRBuilder<>(nowhere).CreateUnreachable();
    SwitchInst *dispatch = lanes.CreateSwitch(point, nowhere);

    for (auto [number, entry, code] : enumerate(regions.entries(), regionCode)) {
        if (number == 0 || regions.waitBefore(entry) || regions.isSplit(entry))
            dispatch->addCase(lanes.getInt32(number), code);
        lanes.SetInsertPoint(code);
        Value *present = hasAllLanes(entry) ? static_cast<Value *>(lanes.allLanes())
                                            : lanes.CreateLoad(lanes.maskType(), regionMask);
        emitRegion(analysis, lanes, slots, gang, *this, entry, present);
        lanes.CreateBr(done);
    }
    lanes.SetInsertPoint(done);
}

void EntryPoint::jumpTo(const BasicBlock *entry, Value *mask) {
    lanes.CreateStore(mask, regionMask);
    lanes.CreateBr(regionCode[pointOf(entry)]);
    lanes.SetInsertPoint(lanes.newBlock("unreached"));
}

void widen(Kernel &kernel) {
    Function *entryPoint = nullptr;
    {
        const ControlFlow flow(*kernel.function);
        const ShapeAnalysis warps(flow, kernel.variant.blocks, {});
        std::optional<ShapeAnalysis> parts;
        if (const GangSize size = chooseGangSize(warps, kernel); size != warps.gang)
            parts.emplace(flow, kernel.variant.blocks, size);
        // The scheduler knows only warps. Another gang may need it, as other things are known of its lanes' numbers.
        const ShapeAnalysis &analysis = parts && !parts->regions.needScheduler() ? *parts : warps;
        const bool isScheduled = analysis.regions.needScheduler();
        kernel.gangSize = analysis.gang.lanes;
        kernel.hasGenericWindowAddresses =
            !flow.function.getArg(SharedArgument)->use_empty() || !flow.function.getArg(LocalArgument)->use_empty();
        kernel.variant.entry = isScheduled ? KernelVariant::Entry::StepWarp : KernelVariant::Entry::RunBlocks;
        const std::unique_ptr<EntryPoint> code = (isScheduled ? createStepWarp : createRunBlocks)(kernel, analysis);
        code->emit();
        entryPoint = &code->function;
    }
    retarget(kernel, *entryPoint);
}

} // namespace microcuda::codegen

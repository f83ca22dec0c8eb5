// Leaves scalar the loops that lanes would only slow down: each lane has its own trip count, and most of the work is
// to gather. A CPU gathers no faster than it loads one element at a time, and does so for idle lanes too, while one
// thread running such a loop alone usually walks through consecutive memory.
//
// The loop moves into a function, which widening then calls for each lane in turn.
#include "codegen/analysis/shape_analysis.h"
#include "codegen/scalar/stages.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/IntrinsicInst.h>

namespace microcuda::codegen {
namespace {

// A gather takes about as long as this many other operations on the same lanes.
constexpr unsigned gatherCost = 6;
constexpr unsigned maxLiveValues = 12;

struct SerialLoop {
    BasicBlock *preheader, *exit;
    SmallVector<BasicBlock *> blocks; // the header is the first
};

SetVector<Value *> inputsOf(const SerialLoop &loop) {
    SetVector<Value *> inputs;
    const auto add = [&](Value *value) {
        const auto *instruction = dyn_cast<Instruction>(value);
        if (instruction ? !is_contained(loop.blocks, instruction->getParent()) : isa<Argument>(value))
            inputs.insert(value);
    };
    for (BasicBlock *block : loop.blocks)
        for (Instruction &instruction : *block)
            for_each(instruction.operands(), add);
    for (PHINode &phi : loop.exit->phis())
        for_each(phi.operands(), add);
    return inputs;
}

bool isBetterSerial(const Loop &loop, const ShapeAnalysis &analysis) {
    unsigned gathers = 0;
    unsigned others = 0;
    for (BasicBlock *block : loop.blocks()) {
        for (Instruction &instruction : *block) {
            const Use *address = addressOperand(instruction);
            // Windows and primitives mean something only to widening, and an atomic may be how lanes talk.
            if ((address && address->get()->getType()->getPointerAddressSpace() != ptx::GenericSpace) ||
                instruction.isAtomic() || (isa<CallInst>(instruction) && !isa<IntrinsicInst>(instruction)))
                return false;
            const Shape shape = analysis.likelyShapeOf(address ? address->get() : &instruction);
            if (address && (shape.isVarying() || shape.index))
                ++gathers;
            else if (address || (shape.isVarying() && !instruction.getType()->isVoidTy()))
                ++others;
        }
    }
    return gathers > 0 && gathers * gatherCost >= 2 * others;
}

void outline(const SerialLoop &loop) {
    const SetVector<Value *> inputs = inputsOf(loop);
    const auto outputs = to_vector(make_pointer_range(loop.exit->phis()));
    if (inputs.size() > maxLiveValues || outputs.size() > maxLiveValues)
        return;
    IRBuilder<> builder(loop.exit->getContext());
    const auto typeOf = [](const Value *value) { return value->getType(); };
    const auto isWindowPointer = [](const Value *value) {
        return value->getType()->isPointerTy() && value->getType()->getPointerAddressSpace() != 0;
    };
    if (any_of(inputs, isWindowPointer) ||
        any_of(outputs, [](const Value *value) { return value->getType()->isPointerTy(); }))
        return;

    Type *result =
        outputs.empty() ? builder.getVoidTy() : StructType::get(builder.getContext(), map_to_vector(outputs, typeOf));
    Function *function = Function::Create(FunctionType::get(result, map_to_vector(inputs, typeOf), false),
                                          Function::InternalLinkage, "loop", loop.exit->getModule());
    function->setDoesNotThrow();
    BasicBlock *entry = BasicBlock::Create(builder.getContext(), "", function);
    BasicBlock *exit = BasicBlock::Create(builder.getContext(), "", function);
    IRBuilder<>(entry).CreateBr(loop.blocks[0]);
    loop.blocks[0]->replacePhiUsesWith(loop.preheader, entry);
    for (BasicBlock *block : loop.blocks) {
        function->splice(exit->getIterator(), block->getParent(), block->getIterator());
        block->getTerminator()->replaceSuccessorWith(loop.exit, exit);
    }

    loop.preheader->getTerminator()->setSuccessor(0, loop.exit);
    builder.SetInsertPoint(loop.preheader->getTerminator());
    Value *call = builder.CreateCall(function, inputs.getArrayRef());
    for (auto [index, phi] : enumerate(outputs)) {
        phi->replaceAllUsesWith(builder.CreateExtractValue(call, index));
        phi->moveBefore(*exit, exit->end());
    }
    builder.SetInsertPoint(exit);
    const SmallVector<Value *> results(outputs.begin(), outputs.end());
    outputs.empty() ? builder.CreateRetVoid() : builder.CreateAggregateRet(results.data(), results.size());
    for (auto [input, argument] : zip(inputs, function->args()))
        input->replaceUsesWithIf(&argument,
                                 [&](Use &use) { return cast<Instruction>(use.getUser())->getFunction() == function; });
}

} // namespace

void keepLoopsSerial(Kernel &kernel) {
    std::vector<SerialLoop> serial;
    {
        const ControlFlow flow(*kernel.function);
        if (flow.loops.empty())
            return;
        const ShapeAnalysis analysis(flow, kernel.variant.blocks);
        for (const Loop *loop : flow.loops.getLoopsInPreorder())
            if (loop->isInnermost() && loop->getUniqueExitBlock() && analysis.isDivergent(loop) &&
                isBetterSerial(*loop, analysis))
                serial.push_back({loop->getLoopPreheader(), loop->getUniqueExitBlock(), to_vector(loop->blocks())});
    }
    for_each(serial, outline);
}

} // namespace microcuda::codegen

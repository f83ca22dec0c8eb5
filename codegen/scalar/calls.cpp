// Makes the kernel one function, so that no later stage needs to know about calls.
//
// Most callees are inlined. Those that recurse, or whose copies would swamp the kernel, become subroutines within
// it: a call pushes a record on the thread's stack in local memory and jumps, and a return jumps back to the call
// that the record names. To the vectoriser that is ordinary divergent control flow, so lanes at different depths
// still run together.
#include "codegen/ir.h"
#include "codegen/passes.h"
#include "codegen/scalar/stages.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

namespace microcuda::codegen {
namespace {

// In instructions.
constexpr size_t alwaysInlinedSize = 500;
constexpr size_t inliningBudget = 100'000;
constexpr size_t subroutineCallSize = 2000; // its live values meet those of all the callee's other calls in phis

Function *definedCallee(const CallInst &call) {
    Function *callee = call.getCalledFunction();
    return callee && !callee->isDeclaration() ? callee : nullptr;
}

using FunctionSet = SmallPtrSet<Function *, 8>;

// How often each function would appear in the kernel, if all but the recursive ones were inlined.
DenseMap<Function *, size_t> countCopies(ArrayRef<Function *> calleesFirst, const FunctionSet &recursive) {
    DenseMap<Function *, size_t> copies;
    for (Function *caller : reverse(calleesFirst)) {
        const size_t times = recursive.contains(caller) ? 1 : std::max<size_t>(copies[caller], 1);
        for (const CallInst *call : instructionsOf<CallInst>(*caller))
            if (Function *callee = definedCallee(*call))
                copies[callee] = SaturatingAdd(copies[callee], times);
    }
    return copies;
}

uint64_t stackBytesOf(const AllocaInst &variable) {
    return *variable.getAllocationSize(variable.getDataLayout()) + variable.getAlign().value() - 1;
}

class Flattener {
public:
    explicit Flattener(Function &kernel) : kernel(kernel), builder(kernel.getContext()) {}

    // Returns the bytes of stack that let every subroutine be in progress once.
    uint64_t run() {
        subroutines[&kernel];
        for (size_t index = 0; index < subroutines.size(); ++index)
            prepare(*subroutines.begin()[index].first);
        if (sites.empty())
            return 0;

        link = createVariable(kernel, builder.getPtrTy(ptx::LocalSpace));
        for (auto &[function, subroutine] : subroutines)
            if (function != &kernel)
                absorb(*function, subroutine);
        for (Site &site : sites)
            connect(site);
        uint64_t stackBytes = 0;
        for (auto &[function, subroutine] : drop_begin(subroutines)) {
            stackBytes += subroutine.variableBytes + subroutine.recordBytes;
            function->eraseFromParent();
        }
        runPasses(kernel, "unreachableblockelim,sroa");
        return stackBytes;
    }

private:
    struct Subroutine {
        SmallVector<AllocaInst *> arguments;
        AllocaInst *result = nullptr;
        BasicBlock *entry = nullptr;
        SwitchInst *back = nullptr;
        uint64_t variableBytes = 0;
        uint64_t recordBytes = 0; // of the largest
    };
    struct Site {
        CallInst *call;
        BasicBlock *resumption;
        Instruction *result;            // stands for the call's result, at the head of `resumption`
        SmallVector<AllocaInst *> live; // the caller's registers, which a recursive call would overwrite
    };
    // A call's record holds the number of the site, the caller's link, and the live registers.
    static constexpr unsigned linkField = 1;

    static SmallPtrSet<BasicBlock *, 16> liveInBlocks(Instruction &value) {
        SmallPtrSet<BasicBlock *, 16> live;
        SmallVector<BasicBlock *> pending;
        for (Use &use : value.uses()) {
            auto *phi = dyn_cast<PHINode>(use.getUser());
            pending.push_back(phi ? phi->getIncomingBlock(use) : cast<Instruction>(use.getUser())->getParent());
        }
        while (!pending.empty())
            if (BasicBlock *block = pending.pop_back_val(); block != value.getParent() && live.insert(block).second)
                append_range(pending, predecessors(block));
        return live;
    }

    // Gives the call a block of its own. Not being the entry block, it takes the record from the stack.
    static Site isolate(CallInst &call) {
        BasicBlock *resumption = call.getParent()->splitBasicBlock(&call)->splitBasicBlock(call.getNextNode());
        if (call.use_empty())
            return {&call, resumption, nullptr};
        auto *result = new FreezeInst(PoisonValue::get(call.getType()), "", resumption->begin());
        call.replaceAllUsesWith(result);
        return {&call, resumption, result};
    }

    // Moves the values that live across a call into registers.
    void prepare(Function &function) {
        if (&function != &kernel) {
            Subroutine &subroutine = subroutines[&function];
            for (const AllocaInst *variable : instructionsOf<AllocaInst>(function))
                if (variable->isStaticAlloca())
                    subroutine.variableBytes += stackBytesOf(*variable);
            builder.SetInsertPoint(function.getEntryBlock().begin());
            for (Argument &argument : function.args()) {
                subroutine.arguments.push_back(createVariable(kernel, argument.getType()));
                argument.replaceAllUsesWith(builder.CreateLoad(argument.getType(), subroutine.arguments.back()));
            }
        }

        const size_t firstSite = sites.size();
        for (CallInst *call : instructionsOf<CallInst>(function)) {
            if (Function *callee = definedCallee(*call)) {
                subroutines[callee];
                sites.push_back(isolate(*call));
            }
        }
        for (Instruction *value : instructionsOf(function)) {
            if (isa<AllocaInst>(value) && value->getParent() == &kernel.getEntryBlock())
                continue;
            const auto live = liveInBlocks(*value);
            AllocaInst *reg = nullptr;
            for (Site &site : drop_begin(sites, firstSite)) {
                if (!live.contains(site.resumption))
                    continue;
                reg = reg ? reg : DemoteRegToStack(*value, false, kernel.getEntryBlock().begin());
                if (&function != &kernel)
                    site.live.push_back(reg);
            }
        }
    }

    void absorb(Function &function, Subroutine &subroutine) {
        if (!function.getReturnType()->isVoidTy())
            subroutine.result = createVariable(kernel, function.getReturnType());
        auto *exit = BasicBlock::Create(kernel.getContext(), "return", &function);
        for (ReturnInst *ret : instructionsOf<ReturnInst>(function)) {
            builder.SetInsertPoint(ret);
            if (subroutine.result)
                builder.CreateStore(ret->getReturnValue(), subroutine.result);
            replace(ret, builder.CreateBr(exit));
        }
        auto *nowhere = BasicBlock::Create(kernel.getContext(), "", &function);
        IRBuilder<>(nowhere).CreateUnreachable();
        builder.SetInsertPoint(exit);
        Value *record = builder.CreateLoad(link->getAllocatedType(), link);
        subroutine.back = builder.CreateSwitch(builder.CreateLoad(builder.getInt32Ty(), record), nowhere);

        // Outside the entry block the function's own allocas take their memory from the stack, call by call.
        subroutine.entry = &function.getEntryBlock();
        kernel.splice(kernel.end(), &function);
    }

    void connect(Site &site) {
        Subroutine &callee = subroutines[site.call->getCalledFunction()];
        ConstantInt *number = builder.getInt32(callee.back->getNumCases());
        SmallVector<AllocaInst *> saved = {link};
        append_range(saved, site.live);
        SmallVector<Type *> fields = {number->getType()};
        for (AllocaInst *reg : saved)
            fields.push_back(reg->getAllocatedType());
        auto *recordType = StructType::get(kernel.getContext(), fields);

        site.call->getParent()->getTerminator()->setSuccessor(0, callee.entry);
        builder.SetInsertPoint(site.call);
        Value *record = builder.CreateAlloca(recordType, ptx::LocalSpace);
        callee.recordBytes = std::max(callee.recordBytes, stackBytesOf(*cast<AllocaInst>(record)));
        builder.CreateStore(number, record);
        for (auto [index, reg] : enumerate(saved))
            builder.CreateStore(builder.CreateLoad(reg->getAllocatedType(), reg),
                                builder.CreateStructGEP(recordType, record, linkField + index));
        builder.CreateStore(record, link);
        for (auto [argument, reg] : zip(site.call->args(), callee.arguments))
            builder.CreateStore(argument, reg);
        site.call->eraseFromParent();

        callee.back->addCase(number, site.resumption);
        builder.SetInsertPoint(site.resumption->begin());
        record = builder.CreateLoad(link->getAllocatedType(), link);
        for (auto [index, reg] : enumerate(saved)) {
            Value *field = builder.CreateStructGEP(recordType, record, linkField + index);
            builder.CreateStore(builder.CreateLoad(reg->getAllocatedType(), field), reg);
        }
        builder.CreateStackRestore(record);
        if (site.result)
            replace(site.result, builder.CreateLoad(site.result->getType(), callee.result));
    }

    Function &kernel;
    IRBuilder<> builder;
    MapVector<Function *, Subroutine> subroutines; // the kernel is the first
    std::vector<Site> sites;
    AllocaInst *link = nullptr; // the record of the call in progress
};

} // namespace

void inlineCalls(Kernel &kernel) {
    StripDebugInfo(kernel.module);

    std::vector<Function *> calleesFirst;
    FunctionSet kept;
    {
        const CallGraph graph(kernel.module);
        for (auto component = scc_begin(&graph); !component.isAtEnd(); ++component) {
            for (const CallGraphNode *node : *component) {
                if (Function *function = node->getFunction(); function && !function->isDeclaration()) {
                    calleesFirst.push_back(function);
                    if (component.hasCycle())
                        kept.insert(function);
                }
            }
        }
    }
    const auto copies = countCopies(calleesFirst, kept);
    for (Function *function : calleesFirst) {
        // From the last call back, since inlining moves the rest of the block.
        for (CallInst *call : reverse(instructionsOf<CallInst>(*function))) {
            InlineFunctionInfo info;
            if (definedCallee(*call) && !kept.contains(call->getCalledFunction()))
                InlineFunction(*call, info, false, nullptr, /*InsertLifetime=*/false);
        }
        runPasses(*function, "unreachableblockelim,sroa");
        const size_t calls =
            count_if(instructionsOf<CallInst>(*function), [](auto *call) { return definedCallee(*call); });
        const size_t size = function->getInstructionCount() + calls * subroutineCallSize;
        if (size > alwaysInlinedSize && copies.lookup(function) > 1 + inliningBudget / size)
            kept.insert(function);
    }
    for (Function *function : reverse(calleesFirst))
        if (function != kernel.function && function->use_empty())
            function->eraseFromParent();
}

void flattenRecursion(Kernel &kernel) { kernel.reservedStackBytes = Flattener(*kernel.function).run(); }

} // namespace microcuda::codegen

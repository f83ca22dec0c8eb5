// Makes a kernel ask the driver's checker before each access, and tell it of each barrier and collective.
//
// An access that the checker refuses is skipped, and gives zero. Where an address comes from one variable, the checker
// is told which, since running into the next variable looks like any other access.
#include "codegen/checks.h"

#include "codegen/analysis/meetings.h"
#include "codegen/ir.h"
#include "pack/check_abi.h"
#include "ptx-frontend/check_marks.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace microcuda::codegen {
namespace {

using check::Event;
using check::Site;

bool isMark(const Value *value) {
    const auto *call = dyn_cast<CallInst>(value);
    return call && call->getCalledOperand()->getName() == ptx::variableMark;
}

StringRef detailOf(const Instruction &instruction) {
    const MDNode *detail = instruction.getMetadata(ptx::detailMetadata);
    return detail ? cast<MDString>(detail->getOperand(0))->getString() : "";
}

// The variable that each value is an address in: an alloca, a mark, or the kernel's parameters.
class Origins {
public:
    explicit Origins(Function &function) : mixed(&function) {
        const ReversePostOrderTraversal order(&function);
        for (bool changed = true; changed;) {
            changed = false;
            for (BasicBlock *block : order) {
                for (Instruction &value : *block) {
                    Value *origin = derive(value);
                    const auto [entry, isNew] = origins.try_emplace(&value, origin);
                    const bool differs = entry->second != origin && entry->second != mixed;
                    if (differs)
                        entry->second = mixed;
                    changed |= isNew || differs;
                }
            }
        }
    }

    Instruction *of(Value *address) const { return dyn_cast_or_null<Instruction>(origins.lookup(address)); }

private:
    Value *derive(Instruction &value) {
        if (auto *variable = dyn_cast<AllocaInst>(&value))
            return variable->isStaticAlloca() ? variable : mixed;
        if (primitiveOf(&value) == Primitive::Parameters)
            return &value;
        if (isMark(&value))
            return firstMarks.try_emplace({value.getOperand(1), value.getOperand(2)}, &value).first->second;
        if (isa<PHINode, SelectInst>(value))
            return commonOrigin(value);
        if (isa<CastInst, FreezeInst>(value))
            return origins.lookup(value.getOperand(0));
        if (!isa<BinaryOperator, GetElementPtrInst>(value) || value.getNumOperands() != 2)
            return nullptr;

        Value *first = origins.lookup(value.getOperand(0));
        Value *second = origins.lookup(value.getOperand(1));
        if (!first && !second)
            return nullptr;
        if (isa<GetElementPtrInst>(value) || value.getOpcode() == Instruction::Add)
            return first && second ? mixed : first ? first : second;
        const bool displaces = value.getOpcode() == Instruction::Sub ||
                               (value.getOpcode() == Instruction::Or && isa<Constant>(value.getOperand(1)));
        return displaces && !second ? first : mixed;
    }

    Value *commonOrigin(Instruction &choice) const {
        std::optional<Value *> common;
        for (Value *value : drop_begin(choice.operands(), isa<SelectInst>(choice) ? 1 : 0))
            if (!isa<Instruction>(value) || origins.contains(value)) // else it is seen in the next sweep
                common = !common || *common == origins.lookup(value) ? origins.lookup(value) : mixed;
        return common.value_or(nullptr);
    }

    Value *mixed;
    DenseMap<Value *, Value *> origins;
    DenseMap<std::pair<Value *, Value *>, Value *> firstMarks;
};

Value *addressOf(Instruction &instruction) {
    if (const Use *address = addressOperand(instruction))
        return *address;
    return primitiveOf(&instruction) == Primitive::AtomicUpdate ? instruction.getOperand(0) : nullptr;
}

uint32_t bytesOf(Instruction &access) {
    const Value *value = isa<StoreInst>(access)           ? access.getOperand(0)
                         : isa<AtomicCmpXchgInst>(access) ? access.getOperand(1)
                                                          : &access;
    return access.getDataLayout().getTypeStoreSize(value->getType());
}

AtomicOrdering orderOf(const Instruction &access) {
    if (detailOf(access) == ptx::mbarrierDetail)
        return AtomicOrdering::AcquireRelease;
    if (detailOf(access) == ptx::volatileDetail)
        return AtomicOrdering::NotAtomic;
    if (const auto *load = dyn_cast<LoadInst>(&access))
        return load->getOrdering();
    if (const auto *store = dyn_cast<StoreInst>(&access))
        return store->getOrdering();
    if (const auto *update = dyn_cast<AtomicRMWInst>(&access))
        return update->getOrdering();
    const auto *swap = dyn_cast<AtomicCmpXchgInst>(&access);
    return swap ? swap->getSuccessOrdering() : AtomicOrdering::Monotonic;
}

// The elements of the PTX vector that starts at `first`, whose alignment is that of the whole.
SmallVector<Instruction *, 4> vectorStartingAt(Instruction &first) {
    SmallVector<Instruction *, 4> elements = {&first};
    if (!isa<LoadInst, StoreInst>(first))
        return elements;
    const uint32_t bytes = bytesOf(first);
    const auto displaced = [](Instruction &access) { return splitDisplacement(addressOf(access)); };
    const Displaced start = displaced(first);
    for (Instruction *next = first.getNextNode();
         next && elements.size() * bytes < getLoadStoreAlignment(&first).value(); next = next->getNextNode()) {
        if (!next->mayReadOrWriteMemory())
            continue;
        if (next->getOpcode() != first.getOpcode() || bytesOf(*next) != bytes ||
            displaced(*next).value != start.value ||
            displaced(*next).bytes - start.bytes != static_cast<int64_t>(elements.size()) * bytes)
            break;
        elements.push_back(next);
    }
    return elements;
}

class Inserter {
public:
    explicit Inserter(Function &function) : function(function), builder(function.getContext()), origins(function) {
        callee =
            Function::Create(FunctionType::get(builder.getInt1Ty(),
                                               {builder.getPtrTy(), builder.getInt64Ty(), builder.getInt64Ty()}, false),
                             Function::ExternalLinkage, checkNoteName, function.getParent());
        callee->setDoesNotThrow();
        callee->setConvergent();
    }

    void run() {
        // Guards change what later accesses look like, so all are planned before any is made.
        std::vector<std::pair<SmallVector<Instruction *, 4>, Value *>> guards;
        SmallPtrSet<Instruction *, 32> planned;
        for (Instruction *instruction : instructionsOf(function)) {
            if (!instruction->hasMetadata(ptx::locationMetadata) || planned.contains(instruction))
                continue;
            if (meetingKindOf(instruction)) {
                noteMeeting(*cast<CallInst>(instruction));
            } else if (addressOf(*instruction)) {
                const auto elements = vectorStartingAt(*instruction);
                planned.insert_range(elements);
                if (Value *allowed = ask(*instruction, elements.size() * bytesOf(*instruction)))
                    guards.emplace_back(elements, allowed);
            }
        }
        for (const auto &[elements, allowed] : guards)
            guard(elements, allowed);
        noteStart();
        for (CallInst *call : instructionsOf<CallInst>(function))
            if (isMark(call))
                replace(call, call->getArgOperand(0));
    }

private:
    Value *wide(Value *value) {
        return value->getType()->isPointerTy() ? builder.CreatePtrToInt(value, builder.getInt64Ty())
                                               : builder.CreateZExt(value, builder.getInt64Ty());
    }

    Value *note(const Instruction *place, Site site, Value *value, Value *scalar, StringRef variable = "") {
        StringRef file;
        if (const MDNode *location = place ? place->getMetadata(ptx::locationMetadata) : nullptr) {
            file = cast<MDString>(location->getOperand(0))->getString();
            site.line = mdconst::extract<ConstantInt>(location->getOperand(1))->getZExtValue();
        }
        static_assert(std::has_unique_object_representations_v<Site>);
        const std::string bytes =
            std::string(reinterpret_cast<const char *>(&site), sizeof site) + file.str() + '\0' + variable.str();
        Constant *contents = ConstantDataArray::getString(builder.getContext(), bytes);
        auto *record = new GlobalVariable(*function.getParent(), contents->getType(), /*isConstant=*/true,
                                          GlobalValue::PrivateLinkage, contents, "site");
        record->setAlignment(Align::Of<Site>());
        Value *zero = builder.getInt64(0);
        return builder.CreateCall(callee, {record, value ? wide(value) : zero, scalar ? wide(scalar) : zero});
    }

    void noteStart() {
        builder.SetInsertPoint(function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
        Value *block = builder.getInt64(0);
        for (const unsigned axis : {2, 1, 0}) {
            const auto along = [&](Primitive what) {
                return wide(callPrimitive(builder, what, builder.getInt32(axis)));
            };
            Value *scaled = builder.CreateMul(block, along(Primitive::GridSize));
            block = builder.CreateAdd(scaled, along(Primitive::BlockId));
        }
        note(nullptr, {.event = Event::Start}, nullptr, block);
    }

    void noteMeeting(CallInst &call) {
        Value *first = call.getArgOperand(0);
        builder.SetInsertPoint(&call);
        if (meetingKindOf(&call) == MeetingKind::Collective) {
            note(&call, {.event = Event::ReachWarpGroup}, first, nullptr);
            builder.SetInsertPoint(call.getNextNode());
            if (primitiveOf(&call) == Primitive::WarpSync)
                note(&call, {.event = Event::LeaveWarpSync}, first, nullptr);
            return;
        }
        const auto *threads = dyn_cast<ConstantInt>(call.getArgOperand(1));
        const bool isWhole = threads && threads->isZero();
        note(&call,
             {.event = isWhole ? Event::ReachBarrier : Event::Release,
              .mayDiverge = detailOf(call) == ptx::unalignedDetail},
             nullptr, first);
        builder.SetInsertPoint(call.getNextNode());
        if (primitiveOf(&call) != Primitive::BarrierArrive)
            note(&call, {.event = isWhole ? Event::LeaveBarrier : Event::Acquire}, nullptr, first);
    }

    // Whether the access may go ahead, or null if it always may.
    Value *ask(Instruction &access, uint32_t bytes) {
        Value *address = addressOf(access);
        Instruction *origin = origins.of(address);
        if (origin && primitiveOf(origin) == Primitive::Parameters)
            return nullptr;

        const AtomicOrdering order = orderOf(access);
        const bool isPlain = isa<LoadInst, StoreInst>(access);
        Site site = {.bytes = bytes,
                     .alignment = isPlain ? static_cast<uint32_t>(getLoadStoreAlignment(&access).value()) : bytes,
                     .event = isa<LoadInst>(access) ? Event::Load
                              : isPlain             ? Event::Store
                                                    : Event::Update,
                     .isAtomic = order != AtomicOrdering::NotAtomic};
        builder.SetInsertPoint(&access);
        unsigned space = address->getType()->getPointerAddressSpace();
        Value *start = nullptr;
        if (auto *variable = dyn_cast_or_null<AllocaInst>(origin)) {
            site.variableBytes = *variable->getAllocationSize(function.getDataLayout());
            space = variable->getAddressSpace();
            start = variable;
        } else if (auto *mark = cast_or_null<CallInst>(origin)) {
            const bool isShared = constantOperand(*mark, 1) != 0;
            const uint64_t size = constantOperand(*mark, 3);
            site.variableBytes = size != 0 ? size : isShared ? Site::dynamicShared : Site::unknownVariable;
            start = mark->getArgOperand(2);
            if (isShared)
                space = ptx::SharedSpace;
            else
                start = builder.CreatePtrAdd(callPrimitive(builder, Primitive::ModuleData, {}), start);
        }
        site.space = space == ptx::SharedSpace  ? check::Space::Shared
                     : space == ptx::LocalSpace ? check::Space::Local
                                                : check::Space::Generic;
        Value *allowed =
            note(&access, site, builder.CreatePointerBitCastOrAddrSpaceCast(address, builder.getPtrTy(space)), start,
                 origin ? detailOf(*origin) : "");

        if (isReleaseOrStronger(order))
            note(&access, {.event = Event::Release}, nullptr, builder.getInt64(check::atomicChannel));
        builder.SetInsertPoint(access.getNextNode());
        if (isAcquireOrStronger(order))
            note(&access, {.event = Event::Acquire}, nullptr, builder.getInt64(check::atomicChannel));
        return allowed;
    }

    // Only arithmetic lies between the elements, so loads may move up to the first and stores down to the last.
    void guard(ArrayRef<Instruction *> elements, Value *allowed) {
        const bool loads = isa<LoadInst>(elements.front());
        Instruction *anchor = loads ? elements.front() : elements.back();
        BasicBlock *skipping = anchor->getParent();
        Instruction *end = SplitBlockAndInsertIfThen(allowed, anchor->getIterator(), /*Unreachable=*/false);
        BasicBlock *after = anchor->getParent();
        for (auto [index, element] : enumerate(elements)) {
            element->moveBefore(end->getIterator());
            builder.SetInsertPoint(element);
            if (loads)
                element->setOperand(0, offsetBy(builder, addressOf(*elements.front()), index * bytesOf(*element)));
            if (element->use_empty())
                continue;
            builder.SetInsertPoint(after->begin());
            PHINode *result = builder.CreatePHI(element->getType(), 2);
            element->replaceAllUsesWith(result);
            result->addIncoming(element, end->getParent());
            result->addIncoming(Constant::getNullValue(element->getType()), skipping);
        }
    }

    Function &function;
    IRBuilder<> builder;
    const Origins origins;
    Function *callee;
};

} // namespace

void insertChecks(Kernel &kernel) {
    if (kernel.module.getModuleFlag(ptx::variableMark))
        Inserter(*kernel.function).run();
}

} // namespace microcuda::codegen

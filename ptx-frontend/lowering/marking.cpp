#include "ptx-frontend/lowering/marking.h"

#include "ptx-frontend/check_marks.h"
#include "ptx-frontend/syntax/declaration.h"
#include "ptx-frontend/syntax/statement.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <map>

namespace microcuda::ptx {
namespace {

unsigned traitsOf(const Emitter &op) {
    const std::string_view opcode = op.opcode();
    if (opcode == "barrier")
        return op.has("aligned") ? 0 : MayDiverge;
    if (opcode == "wmma")
        return IsPiecemeal;
    if (op.has("mbarrier") || (opcode == "mbarrier" && !op.has("init")))
        return IsAtomic | (op.has("test_wait") ? Acquires : Releases);
    const bool acquires = op.has("acquire") || op.has("acq_rel");
    const bool releases = op.has("release") || op.has("acq_rel");
    const bool isAtomic = acquires || releases || op.has("relaxed") || opcode == "atom" || opcode == "red";
    return (isAtomic ? IsAtomic : 0) | (acquires ? Acquires : 0) | (releases ? Releases : 0);
}

llvm::CallInst *callMark(llvm::IRBuilderBase &builder, const char *name) {
    return builder.CreateCall(builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, builder.getVoidTy()));
}

} // namespace

// `inlined_at` means the latest .loc at that position, which may be inlined in its turn (manual 11.5.4).
Marker::Marker(const Function &function) : unit(*function.unit) {
    std::map<Loc::Position, uint32_t> latest;
    Lexer lexer = *function.body;
    int depth = 0;
    do {
        const Token token = lexer.take();
        depth += token.text == "{" ? 1 : token.text == "}" ? -1 : 0;
        if (token.text != ".loc")
            continue;
        const auto add = [&](Loc::Position position, uint32_t inlinedAt) {
            lines.push_back({{token.location.line, token.location.column}, position[0], position[1], inlinedAt});
            return latest[position] = lines.size() - 1;
        };
        const auto [position, call] = parseLoc(lexer);
        uint32_t inlinedAt = 0;
        if (call)
            inlinedAt = latest.contains(*call) ? latest[*call] : add(*call, 0);
        add(position, inlinedAt);
    } while (depth != 0);
}

llvm::MDNode *Marker::describe(Emitter &op) const {
    const Location &location = op.parsed().location;
    llvm::LLVMContext &context = op.builder().getContext();
    const auto number = [&](uint32_t value) { return llvm::ConstantAsMetadata::get(op.builder().getInt32(value)); };
    llvm::SmallVector<llvm::Metadata *> fields = {number(traitsOf(op))};
    const auto next = std::ranges::upper_bound(lines, std::pair(location.line, location.column), {}, &SourceLine::from);
    for (size_t index = next - lines.begin() - 1; index != 0; index = lines[index].inlinedAt)
        // Line 0 stands for code that the compiler merged from several lines.
        if (const auto file = unit.files.find(lines[index].file); file != unit.files.end() && lines[index].line != 0)
            fields.append({llvm::MDString::get(context, file->second), number(lines[index].line)});
    if (fields.size() == 1)
        fields.append({llvm::MDString::get(context, unit.source.name), number(location.line)});
    return llvm::MDNode::getDistinct(context, fields);
}

void Marker::markStatement(Emitter &op, llvm::function_ref<void()> lower) const {
    llvm::IRBuilderBase &builder = op.builder();
    if (op.opcode() == "call") {
        callMark(builder, enterMark)->setMetadata(statementMetadata, describe(op));
        lower();
        if (!builder.GetInsertBlock()->getTerminator())
            callMark(builder, leaveMark);
        return;
    }

    llvm::BasicBlock *first = builder.GetInsertBlock();
    llvm::Instruction *previous = first->empty() ? nullptr : &first->back();
    llvm::BasicBlock *lastBlock = &first->getParent()->back();
    lower();
    if (op.space() == StateSpace::Parameter || op.opcode() == "nanosleep")
        return; // parameters become registers, and a sleep's fence is only a hint

    llvm::MDNode *statement = nullptr;
    const auto mark = [&](llvm::BasicBlock::iterator from, llvm::BasicBlock &block) {
        for (llvm::Instruction &instruction : llvm::make_range(from, block.end())) {
            if (!instruction.mayReadOrWriteMemory())
                continue;
            statement = statement ? statement : describe(op);
            instruction.setMetadata(statementMetadata, statement);
            if (auto *load = llvm::dyn_cast<llvm::LoadInst>(&instruction))
                load->setVolatile(true);
        }
    };
    mark(previous ? std::next(previous->getIterator()) : first->begin(), *first);
    for (llvm::BasicBlock &added : llvm::make_range(std::next(lastBlock->getIterator()), first->getParent()->end()))
        mark(added.begin(), added);
}

llvm::Value *Marker::markVariable(llvm::IRBuilderBase &builder, llvm::Value *address, const Variable &variable) {
    llvm::LLVMContext &context = builder.getContext();
    llvm::Type *wide = builder.getInt64Ty();
    llvm::Value *number = builder.CreateBitOrPointerCast(address, wide);
    llvm::Value *start = number;
    if (variable.space == StateSpace::Constant && !address->getType()->isPointerTy())
        start =
            builder.CreateAdd(builder.CreatePtrToInt(callPrimitive(builder, Primitive::ModuleData, {}), wide), start);

    const bool isDynamic = variable.space == StateSpace::Shared && !variable.isDefined;
    llvm::CallInst *mark = builder.CreateCall(
        builder.GetInsertBlock()->getModule()->getOrInsertFunction(variableMark, wide, wide, wide, wide),
        {number, start, builder.getInt64(isDynamic ? 0 : variable.size)});
    const char *space = variable.space == StateSpace::Shared     ? "shared"
                        : variable.space == StateSpace::Local    ? "local"
                        : variable.space == StateSpace::Constant ? "constant"
                                                                 : "global";
    mark->setMetadata(variableMark, llvm::MDNode::get(context, {llvm::MDString::get(context, space),
                                                                llvm::MDString::get(context, variable.name)}));
    mark->setDoesNotAccessMemory();
    return builder.CreateBitOrPointerCast(mark, address->getType());
}

} // namespace microcuda::ptx

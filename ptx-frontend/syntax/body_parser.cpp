#include "ptx-frontend/syntax/body.h"

#include "ptx-frontend/syntax/declaration.h"
#include "ptx-frontend/syntax/operand_parser.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <set>

namespace microcuda::ptx {
namespace {

using Kind = Operand::Kind;

constexpr uint64_t maxFrameBytes = uint64_t{1} << 30;

// Before sm_20, f32 instructions flush subnormals without being told to.
bool leavesOutFlush(const Match &match, const Unit &unit) {
    if (unit.target >= 20 || (match.row->opcode == "set" && match.types.back() != f32))
        return false;
    // An erratum of PTX 1.4 that ptxas keeps (manual 13.38).
    if (unit.version <= 14 && match.row->opcode == "cvt" && std::ranges::count(match.types, 64, &Type::bits) != 0)
        return false;
    const auto admitsFlush = [](const Slot &slot) {
        return std::ranges::count(slot.choices, "ftz", &Choice::text) != 0;
    };
    return llvm::is_contained(match.types, f32) && !llvm::is_contained(match.modifiers, "ftz") &&
           std::ranges::any_of(match.row->slots, admitsFlush);
}

// Writes down, on the first reading, what the rest of the program needs to know about a body.
class Recorder {
public:
    Recorder(Unit &unit, Function &function) : unit(unit), function(function) {}

    Variable &addStatic(Variable variable) {
        Variable &added = unit.variables.emplace_back(std::move(variable));
        function.statics.push_back(&added);
        return added;
    }

    // It means the module's own function of that name, if there is one.
    void addExternal(Function heading) {
        const auto known = unit.symbols.find(heading.name);
        if (known != unit.symbols.end())
            checkSameSymbol(*known->second, heading, true);
        heading.unit = &unit;
        heading.linkage = Linkage::External;
        function.statics.push_back(known != unit.symbols.end() ? known->second
                                                               : &unit.functions.emplace_back(std::move(heading)));
    }

    void addLocal(const Variable &variable) {
        function.localBytes = llvm::alignTo(function.localBytes, variable.alignment) + variable.size;
    }

    void addStatement(const Statement &statement) {
        if (!statement.match->row->form->lower)
            refuse(statement.location, fmt::format("'{}' is not supported", statement.match->mnemonic));
        if (unit.mapsDoubles && llvm::is_contained(statement.match->types, f64))
            refuse(statement.location, ".f64 under map_f64_to_f32 is not supported; compile for sm_13 or newer");
        if (statement.match->row->opcode != "call") {
            for (const Operand &operand : statement.operands)
                addOperand(operand);
            return;
        }
        const Call call = decodeCall(statement);
        if (!call.isIndirect())
            addUse(*call.prototype);
        else if (Signature signature = call.prototype->signature(); signatures.insert(signature).second)
            function.indirectCalls.push_back(std::move(signature));
    }

private:
    void refuse(const Location &location, std::string_view cause) {
        if (function.unsupported.empty())
            function.unsupported = location.explain(cause);
    }

    void addOperand(const Operand &operand) {
        for (const Operand &element : operand.elements)
            addOperand(element);
        if (!operand.symbol)
            return;
        if (const Function *target = operand.symbol->asFunction()) {
            if (!target->unit)
                failAt(operand.location, "the prototype '{}' has no address", operand.name);
            function.takesAddressOf.push_back(target);
            return;
        }
        // Only a kernel can treat an old module's .reg or .local variable as its own.
        const bool isOutOfReach = !function.isKernel && !operand.symbol->unsupported.empty();
        if (operand.symbol->asVariable()->space < StateSpace::Local || isOutOfReach)
            addUse(*operand.symbol);
    }

    void addUse(const Symbol &symbol) {
        if (used.insert(&symbol).second)
            function.uses.push_back(&symbol);
    }

    Unit &unit;
    Function &function;
    llvm::DenseSet<const Symbol *> used;
    std::set<Signature> signatures;
};

class BodyParser {
public:
    BodyParser(Lexer &lexer, const Function &function, MnemonicCache &mnemonics, Recorder *recorder)
        : lexer(lexer), function(function), mnemonics(mnemonics), recorder(recorder), scopes(function) {}

    Body parse() {
        scopes.open();
        for (const Variable &result : function.results)
            body.results.push_back(declareParameter(result));
        for (const Variable &parameter : function.parameters)
            body.parameters.push_back(declareParameter(parameter));
        for (const LabelUse &use : parseBlock())
            failAt(use.location, "there is no label '{}' in scope", use.name);
        return std::move(body);
    }

private:
    struct LabelUse {
        std::string_view name;
        Location location;
        uint32_t index;
    };

    // A label is visible in the whole of its block, so uses are resolved when the block closes.
    struct Block {
        llvm::DenseMap<llvm::StringRef, uint32_t> labels;
        std::vector<LabelUse> uses;
    };

    // Gives the uses of labels that the block does not define.
    std::vector<LabelUse> parseBlock() {
        if (scopes.depth() > maxNesting)
            failAt(lexer.location(), "scopes nest more than {} deep", maxNesting);
        lexer.expect("{");
        scopes.open();
        Block block;
        while (!lexer.accept("}")) {
            if (lexer.at("{"))
                std::ranges::copy(parseBlock(), std::back_inserter(block.uses));
            else if (lexer.at(Token::Kind::Directive))
                parseDirective();
            else
                parseStatement(block);
        }
        scopes.close();
        std::erase_if(block.uses, [&](const LabelUse &use) {
            const auto label = block.labels.find(use.name);
            if (label != block.labels.end())
                body.labelUses[use.index] = label->second;
            return label != block.labels.end();
        });
        return std::move(block.uses);
    }

    void parseDirective() {
        if (lexer.accept(".loc")) {
            parseLoc(lexer);
        } else if (lexer.accept(".pragma")) {
            skipPragma(lexer);
        } else if (lexer.accept(".extern")) {
            parseExternalFunction();
        } else if (atDeclaration(lexer)) {
            const auto lookup = [&](std::string_view name) { return scopes.find(name).value_or(Meaning()).symbol; };
            parseDeclaration(lexer, Linkage::Internal, lookup, [&](Variable variable, std::optional<uint64_t> count) {
                return declare(std::move(variable), count);
            });
        } else {
            lexer.failExpecting("an instruction or a directive that belongs inside a function");
        }
    }

    // Inline assembly declares its callees so.
    void parseExternalFunction() {
        lexer.expect(".func");
        Function heading = parseFunctionHeading(lexer, false);
        lexer.expect(";");
        const Location location = heading.location;
        if (recorder)
            recorder->addExternal(std::move(heading));
        const Symbol *declared = function.statics[nextStatic++];
        scopes.declare(declared->name, location, {.symbol = declared});
    }

    Operand declareParameter(const Variable &parameter) {
        const Meaning meaning =
            parameter.space == StateSpace::Register ? newRegisters(parameter, 1) : Meaning{.symbol = &parameter};
        if (parameter.name != "_")
            scopes.declare(parameter.name, parameter.location, meaning);
        countFrame(parameter);
        return operandFor(meaning);
    }

    Variable *declare(Variable variable, std::optional<uint64_t> count) {
        if (variable.space == StateSpace::Register) {
            const Meaning meaning = newRegisters(variable, count.value_or(1));
            scopes.declare(names.emplace_back(std::move(variable.name)), variable.location, meaning, count);
            return nullptr;
        }
        if (count) {
            for (Variable &member : expandRange(lexer, variable, *count))
                declare(std::move(member), std::nullopt);
            return nullptr;
        }

        Variable *fresh = nullptr;
        const bool isStatic = variable.space < StateSpace::Local;
        if (!isStatic) {
            countFrame(variable);
            if (recorder && variable.space == StateSpace::Local)
                recorder->addLocal(variable);
            fresh = &body.variables.emplace_back(std::move(variable));
        } else if (recorder) {
            fresh = &recorder->addStatic(std::move(variable));
        }
        const Symbol *declared = isStatic ? function.statics[nextStatic++] : fresh;
        scopes.declare(declared->name, declared->location, {.symbol = declared});
        return fresh;
    }

    Meaning newRegisters(const Variable &variable, uint64_t count) {
        if (count > (maxRegisters - registerCount) / variable.vectorLength)
            failAt(variable.location, "a function declares at most {} registers", maxRegisters);
        const Meaning meaning{.reg = {registerCount, variable.type}, .vectorLength = variable.vectorLength};
        registerCount += count * variable.vectorLength;
        return meaning;
    }

    void countFrame(const Variable &variable) {
        frameBytes += variable.size;
        if (frameBytes > maxFrameBytes)
            failAt(variable.location, "a function declares at most {} bytes of .local and .param", maxFrameBytes);
    }

    void parseStatement(Block &block) {
        statement.guard.reset();
        if (lexer.accept("@"))
            parseGuard();
        const Token word = lexer.take(Token::Kind::Word, statement.guard ? "an instruction" : "an instruction or '}'");
        if (!statement.guard && !word.text.contains('.') && lexer.accept(":"))
            parseLabelled(word, block);
        else
            parseInstruction(word, block);
    }

    void parseGuard() {
        statement.isGuardNegated = lexer.accept("!");
        const Token name = lexer.takeName("a predicate");
        const std::optional<Meaning> meaning = scopes.find(name.text);
        if (!meaning || !meaning->reg.type.isPredicate())
            failAt(name.location, "'{}' is not a declared predicate", name.text);
        statement.guard = meaning->reg;
    }

    void parseInstruction(const Token &word, Block &block) {
        std::string spaced; // `ld .global .u32` is valid too
        while (lexer.at(Token::Kind::Directive))
            spaced += lexer.take().text;
        if (!spaced.empty())
            spaced.insert(0, word.text);
        std::span<const Match> matches = mnemonics.find(spaced.empty() ? word.text : spaced, word.location);
        if (leavesOutFlush(matches.front(), *function.unit))
            matches = mnemonics.find(fmt::format("{}.ftz", matches.front().mnemonic), word.location);
        const std::string_view opcode = matches.front().row->opcode;

        statement.location = word.location;
        statement.operands.clear();
        if (opcode == "bra") { // a label may share its name with anything else
            const Token label = lexer.takeName("a label");
            statement.operands.push_back({.kind = Kind::Name, .index = useLabel(label.text, label.location, block)});
            lexer.expect(";");
        } else {
            parseOperands(lexer, scopes, opcode == "call", statement.operands);
        }
        chooseForm(statement, matches, function.unit->target);
        if (opcode == "brx" && statement.operands.back().kind != Kind::Targets)
            failAt(statement.operands.back().location, "expected the label of an earlier .branchtargets");

        ++statementCount;
        if (recorder)
            recorder->addStatement(statement);
        else
            body.statements.push_back(statement);
    }

    void parseLabelled(const Token &label, Block &block) {
        if (lexer.accept(".branchtargets")) {
            scopes.declare(label.text, label.location, {.targets = body.targetLists.size()});
            body.targetLists.push_back(parseBranchTargets(block));
        } else if (lexer.accept(".callprototype")) {
            Function &prototype = body.prototypes.emplace_back(parseFunctionHeading(lexer, false));
            prototype.name = label.text;
            scopes.declare(label.text, label.location, {.symbol = &prototype});
        } else if (lexer.accept(".calltargets")) {
            scopes.declare(label.text, label.location, {.symbol = parseCallTargets()});
        } else {
            if (!block.labels.try_emplace(label.text, statementCount).second)
                failAt(label.location, "the label '{}' is already defined in this scope", label.text);
            return;
        }
        lexer.expect(";");
    }

    uint32_t useLabel(std::string_view name, const Location &location, Block &block) {
        const auto index = static_cast<uint32_t>(body.labelUses.size());
        body.labelUses.emplace_back();
        block.uses.push_back({name, location, index});
        return index;
    }

    std::vector<uint32_t> parseBranchTargets(Block &block) {
        std::vector<uint32_t> uses;
        do {
            const Token name = lexer.takeName("a label");
            if (!lexer.accept("<")) {
                uses.push_back(useLabel(name.text, name.location, block));
                continue;
            }
            const uint64_t count = parseIntegerLiteral(lexer);
            lexer.expect(">");
            if (count == 0)
                failAt(name.location, "'<>' names at least one label");
            lexer.expandRange(name.text, count);
            for (uint64_t index = 0; index < count; ++index)
                uses.push_back(
                    useLabel(names.emplace_back(fmt::format("{}{}", name.text, index)), name.location, block));
        } while (lexer.accept(","));
        return uses;
    }

    // Gives the first, which stands for the signature of all.
    const Function *parseCallTargets() {
        const Function *first = nullptr;
        do {
            const Token name = lexer.takeName("a function");
            const Symbol *symbol = scopes.find(name.text).value_or(Meaning()).symbol;
            const Function *target = symbol ? symbol->asFunction() : nullptr;
            if (!target)
                failAt(name.location, "'{}' is not a declared function", name.text);
            first = first ? first : target;
            if (target->signature() != first->signature())
                failAt(name.location, "'{}' does not have the parameters of '{}'", name.text, first->name);
        } while (lexer.accept(","));
        return first;
    }

    Lexer &lexer;
    const Function &function;
    MnemonicCache &mnemonics;
    Recorder *recorder; // null on later readings
    Scopes scopes;
    Body body;

    Statement statement; // reused, for the sake of its storage
    std::deque<std::string> names;
    uint32_t statementCount = 0;
    uint32_t registerCount = 0;
    uint64_t frameBytes = 0;
    size_t nextStatic = 0;
};

} // namespace

void checkBody(Lexer &lexer, Unit &unit, Function &function, MnemonicCache &mnemonics) {
    Recorder recorder(unit, function);
    BodyParser(lexer, function, mnemonics, &recorder).parse();
}

Body parseBody(const Function &function, MnemonicCache &mnemonics) {
    Lexer lexer = *function.body;
    return BodyParser(lexer, function, mnemonics, nullptr).parse();
}

} // namespace microcuda::ptx

// The outermost level of a PTX module: its header, variables, functions and debug sections (manual 11).
#include "ptx-frontend/syntax/body.h"
#include "ptx-frontend/syntax/declaration.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <array>

namespace microcuda::ptx {
namespace {

struct Target {
    unsigned number;
    unsigned firstVersion;
};

// Manual 11.1.2.
constexpr auto targets = std::to_array<Target>({
    {10, 10}, {11, 10}, {12, 12}, {13, 12}, {20, 20}, {21, 20}, {30, 30}, {32, 40},
    {35, 31}, {37, 41}, {50, 40}, {52, 41}, {53, 42}, {60, 50}, {61, 50}, {62, 50},
    {70, 60}, {72, 61}, {75, 63}, {80, 70}, {86, 71}, {87, 74}, {88, 90}, {89, 78},
});
constexpr auto targetOptions =
    std::to_array<std::string_view>({"texmode_unified", "texmode_independent", "debug", "map_f64_to_f32"});
// In the order of Linkage.
constexpr auto linkages = std::to_array<std::string_view>({"", ".extern", ".visible", ".weak", ".common"});

class ModuleParser {
public:
    explicit ModuleParser(Unit &unit) : unit(unit), lexer(unit.source) {}

    void parse() {
        parseVersion();
        lexer.expect(".target");
        parseTarget();
        while (!lexer.at(Token::Kind::End)) {
            if (lexer.accept(".address_size"))
                parseAddressSize();
            else if (lexer.accept(".target"))
                parseTarget();
            else if (lexer.accept(".file"))
                parseFile();
            else if (lexer.accept(".loc"))
                parseLoc(lexer);
            else if (lexer.accept(".section"))
                skipSection();
            else if (lexer.accept(".pragma"))
                skipPragma(lexer);
            else if (lexer.accept(".alias"))
                parseAlias();
            else
                parseSymbol();
        }
    }

private:
    void parseVersion() {
        if (!lexer.accept(".version"))
            lexer.failExpecting("'.version', which starts a PTX module");
        const Token token = lexer.take(Token::Kind::Number, "a version");
        const auto [majorText, minorText] = llvm::StringRef(token.text).split('.');
        uint16_t major = 0;
        uint16_t minor = 0;
        if (majorText.getAsInteger(10, major) || minorText.getAsInteger(10, minor) || major == 0)
            failAt(token.location, "'{}' is not a version", token.text);
        unit.version = major * 10 + minor;
        if (unit.version < oldestVersion || unit.version > newestVersion || minor > 9)
            fail(ErrorCode::UnsupportedPtxVersion, "{}",
                 token.location.explain(
                     fmt::format("PTX {} is not supported; compile for a version from {:.1f} to {:.1f}", token.text,
                                 oldestVersion / 10.0, newestVersion / 10.0)));
    }

    void parseTarget() {
        const Location location = lexer.location();
        do {
            const Token token = lexer.takeName("a target");
            if (!llvm::is_contained(targetOptions, token.text))
                unit.target = architectureOf(token);
            unit.mapsDoubles |= token.text == "map_f64_to_f32";
        } while (lexer.accept(","));
        if (unit.target == 0)
            failAt(location, "'.target' names no architecture");
    }

    unsigned architectureOf(const Token &token) const {
        llvm::StringRef text = token.text;
        unsigned number = 0;
        const bool hasNumber =
            (text.consume_front("sm_") || text.consume_front("compute_")) && !text.consumeInteger(10, number);
        if (hasNumber && number > newestTarget)
            failAt(token.location, "the target {} is newer than this device; compile for sm_{} or older", token.text,
                   newestTarget);
        const auto *target = std::ranges::find(targets, number, &Target::number);
        if (target == targets.end() || !text.empty())
            failAt(token.location, "unknown target '{}'", token.text);
        if (unit.version < target->firstVersion)
            failAt(token.location, "the target {} needs .version {}.{}", token.text, target->firstVersion / 10,
                   target->firstVersion % 10);
        return number;
    }

    void parseAddressSize() {
        const Location location = lexer.location();
        if (parseIntegerLiteral(lexer) != 64)
            failAt(location, "'.address_size' must be 64 in a 64-bit process");
    }

    void parseFile() {
        const uint64_t index = parseIntegerLiteral(lexer);
        std::string_view name = lexer.take(Token::Kind::String, "a file name").text;
        if (lexer.at(Token::Kind::String)) // LLVM can write the directory first
            name = lexer.take().text;
        unit.files[index] = name.substr(1, name.size() - 2);
        while (lexer.accept(","))
            parseIntegerLiteral(lexer); // the time and size
    }

    // DWARF data, which changes no result.
    void skipSection() {
        lexer.take(lexer.at(Token::Kind::Word) ? Token::Kind::Word : Token::Kind::Directive, "a section's name");
        lexer.expect("{");
        while (!lexer.accept("}")) {
            if (lexer.at(Token::Kind::End) || lexer.at("{") || lexer.at(";"))
                lexer.failExpecting("debug data or '}'");
            lexer.take();
        }
    }

    void parseAlias() {
        Function &alias = takeDeviceFunction();
        lexer.expect(",");
        const Function &aliasee = takeDeviceFunction();
        lexer.expect(";");
        if (alias.isDefined)
            failAt(alias.location, "'{}' is already defined, and cannot be an alias", alias.name);
        if (!aliasee.body || aliasee.linkage == Linkage::Weak)
            failAt(aliasee.location, "'{}' has an alias, so it needs a body in this module and cannot be .weak",
                   aliasee.name);
        if (alias.signature() != aliasee.signature())
            failAt(alias.location, "'{}' does not have the parameters of '{}'", alias.name, aliasee.name);
        alias.isDefined = true;
        alias.replacement = &aliasee;
    }

    Function &takeDeviceFunction() {
        const Token name = lexer.takeName("a function");
        Symbol *symbol = lookup(name.text);
        if (!symbol || !symbol->isFunction || symbol->asFunction()->isKernel)
            failAt(name.location, "'{}' is not a declared .func", name.text);
        return static_cast<Function &>(*symbol);
    }

    void parseSymbol() {
        Linkage linkage = Linkage::Internal;
        if (const auto *found = std::ranges::find(linkages, lexer.peek().text); found != linkages.end()) {
            linkage = static_cast<Linkage>(found - linkages.begin());
            lexer.take();
        }
        if (linkage == Linkage::Common && !lexer.at(".global"))
            lexer.failExpecting("'.global' after '.common'");
        if (lexer.at(".entry") || lexer.at(".func"))
            parseFunction(linkage);
        else if (atDeclaration(lexer))
            parseVariables(linkage);
        else
            lexer.failExpecting("a directive that belongs outside functions");
    }

    void parseVariables(Linkage linkage) {
        const bool isOnlyLegacy = lexer.at(".reg") || lexer.at(".local");
        if (lexer.at(".param") || (isOnlyLegacy && unit.version >= 30))
            failAt(lexer.location(), "a {} variable must be declared inside a function", lexer.peek().text);
        const auto declare = [&](Variable variable, std::optional<uint64_t> count) -> Variable * {
            if (isOnlyLegacy)
                variable.unsupported = variable.location.explain(fmt::format(
                    "a .func cannot share a module's .{} variable; pass it as a parameter", nameOf(variable.space)));
            if (!count)
                return &enterVariable(std::move(variable));
            for (Variable &member : expandRange(lexer, variable, *count))
                enterVariable(std::move(member));
            return nullptr;
        };
        parseDeclaration(lexer, linkage, [&](std::string_view name) { return lookup(name); }, declare);
    }

    Variable &enterVariable(Variable variable) {
        if (variable.space == StateSpace::Register)
            variable.offset = std::exchange(registerCount, registerCount + variable.vectorLength);
        return enter(unit.variables, std::move(variable));
    }

    void parseFunction(Linkage linkage) {
        const bool isKernel = lexer.take().text == ".entry";
        Function heading = parseFunctionHeading(lexer, isKernel);
        heading.unit = &unit;
        heading.linkage = linkage;
        heading.isDefined = lexer.at("{");
        if (heading.isDefined && linkage == Linkage::External)
            failAt(heading.location, "the .extern function '{}' cannot have a body", heading.name);
        if (isKernel)
            layOutParameters(heading);

        const bool hasBody = heading.isDefined;
        Function &function = enter(unit.functions, std::move(heading));
        if (hasBody) {
            function.body = lexer;
            checkBody(lexer, unit, function, mnemonics);
        } else if (!lexer.accept(";") && !lexer.at(Token::Kind::Directive)) { // old compilers leave the ';' out
            lexer.failExpecting("'{' or ';'");
        }
    }

    void layOutParameters(Function &function) const {
        const uint64_t limit = unit.version >= 81 && unit.target >= 70 ? 32764 : 4352; // manual 11.2.1
        KernelDescription &kernel = function.kernel;
        for (Variable &parameter : function.parameters) {
            parameter.offset = llvm::alignTo(kernel.parameterBytes, parameter.alignment);
            if (parameter.offset + parameter.size > limit)
                failAt(parameter.location, "the parameters of '{}' take more than {} bytes", function.name, limit);
            if (function.unsupported.empty())
                function.unsupported = parameter.unsupported;
            kernel.parameterBytes = static_cast<uint32_t>(parameter.offset + parameter.size);

            std::string type(nameOf(parameter.type));
            if (parameter.size != parameter.type.bytes() || !parameter.dimensions.empty())
                type += fmt::format("[{}]", parameter.size / parameter.type.bytes());
            kernel.parameters.push_back(
                {parameter.name, type, static_cast<uint32_t>(parameter.offset), static_cast<uint32_t>(parameter.size)});
        }
    }

    Symbol *lookup(std::string_view name) const {
        const auto found = unit.symbols.find(name);
        return found == unit.symbols.end() ? nullptr : found->second;
    }

    // A definition takes the place of earlier declarations, so that what refers to those stays valid.
    template <class Kind>
    Kind &enter(std::deque<Kind> &storage, Kind symbol) {
        Symbol *earlier = lookup(symbol.name);
        if (earlier) {
            checkSameSymbol(*earlier, symbol, !earlier->isDefined || !symbol.isDefined);
            if (!symbol.isDefined)
                return static_cast<Kind &>(*earlier);
            unit.symbols.erase(earlier->name); // the key views the name that is about to be overwritten
        }
        Kind &entered = earlier ? static_cast<Kind &>(*earlier) : storage.emplace_back();
        entered = std::move(symbol);
        unit.symbols[entered.name] = &entered;
        return entered;
    }

    Unit &unit;
    Lexer lexer;
    MnemonicCache mnemonics;
    uint64_t registerCount = 0;
};

} // namespace

void parseUnit(Unit &unit) { ModuleParser(unit).parse(); }

} // namespace microcuda::ptx

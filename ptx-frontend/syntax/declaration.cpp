#include "ptx-frontend/syntax/declaration.h"

#include "ptx-frontend/syntax/constant.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <array>
#include <bit>

namespace microcuda::ptx {
namespace {

constexpr uint64_t maxVariableBytes = uint64_t{1} << 40;
constexpr uint64_t maxInitialisedBytes = uint64_t{1} << 30;
constexpr uint64_t maxAlignment = 1 << 23;
constexpr uint64_t maxRangeOfVariables = 4096;
constexpr size_t maxDimensions = 32;

constexpr auto declarableTypes =
    std::to_array<Type>({b32, b64, f32, pred, u32, u64, s32, s64, f64, b8, b16, u8, u16, s8, s16, b128, f16, f16x2});
// In the order of Variable::Opaque.
constexpr auto opaqueTypes = std::to_array<std::string_view>({"", "texref", "samplerref", "surfref"});

uint64_t parseAlignment(Lexer &lexer) {
    const Location location = lexer.location();
    const uint64_t alignment = parseIntegerLiteral(lexer);
    if (!std::has_single_bit(alignment) || alignment > maxAlignment)
        failAt(location, "an alignment must be a power of two, at most {}", maxAlignment);
    return alignment;
}

// After `.attribute`. Of the two attributes, only .managed exists on our target.
void parseManagedAttribute(Lexer &lexer) {
    lexer.expect("(");
    if (lexer.at(".unified"))
        failAt(lexer.location(), "'.unified' needs sm_90");
    lexer.expect(".managed");
    lexer.expect(")");
}

// `.ptr .global .align 16` describes what a parameter points to.
void parsePointee(Lexer &lexer, Variable &parameter) {
    if (lexer.at(".const"))
        parameter.unsupported = lexer.location().explain("a parameter that points into .const is not supported");
    if (atDeclaration(lexer))
        lexer.take();
    if (lexer.accept(".align"))
        parseAlignment(lexer);
}

// The state space and all else that comes before the first name.
Variable parseSpecifiers(Lexer &lexer) {
    const Token space = lexer.take();
    Variable variable;
    variable.space = spaceNamed(space.text.substr(1)).value_or(StateSpace::Global); // or the old .tex
    variable.alignment = 0;
    while (lexer.at(Token::Kind::Directive)) {
        const Token token = lexer.take();
        const std::string_view word = token.text.substr(1);
        const std::optional<Type> type = typeNamed(word);
        const auto *opaque = std::ranges::find(opaqueTypes, word);
        const bool lacksType = variable.type.bits == 0;
        if (lacksType && type && llvm::is_contained(declarableTypes, *type)) {
            variable.type = *type;
        } else if (lacksType && opaque != opaqueTypes.end()) {
            variable.opaque = static_cast<Variable::Opaque>(opaque - opaqueTypes.begin());
            variable.type = u64;
        } else if (word == "align") {
            variable.alignment = parseAlignment(lexer);
        } else if (word == "v2" || word == "v4" || word == "v8") {
            variable.vectorLength = word[1] - '0';
        } else if (word == "attribute" && variable.space == StateSpace::Global) {
            parseManagedAttribute(lexer);
            variable.isManaged = true;
        } else if (word == "ptr" && variable.space == StateSpace::Parameter) {
            parsePointee(lexer, variable);
        } else {
            failAt(token.location, "'{}' does not belong in this declaration", token.text);
        }
    }
    if (variable.type.bits == 0)
        lexer.failExpecting("a type");
    if (space.text == ".tex") {
        variable.opaque = Variable::Opaque::Texture;
        variable.type = u64;
    }
    if (variable.type.isPredicate() && (variable.space != StateSpace::Register || variable.vectorLength > 1))
        failAt(space.location, "a predicate can only be a scalar register");
    if (variable.elementBytes() > 16)
        failAt(space.location, "a vector holds at most 128 bits");
    if (variable.opaque != Variable::Opaque::None && variable.space != StateSpace::Global &&
        variable.space != StateSpace::Parameter)
        failAt(space.location, "a texture, sampler or surface reference must be .global or .param");
    if (variable.alignment == 0)
        variable.alignment = variable.elementBytes();
    return variable;
}

void computeSize(Variable &variable) {
    variable.size = variable.elementBytes();
    for (const uint64_t dimension : variable.dimensions)
        variable.size = llvm::SaturatingMultiply(variable.size, std::max<uint64_t>(dimension, 1));
    if (variable.size > maxVariableBytes)
        failAt(variable.location, "'{}' is larger than {} bytes", variable.name, maxVariableBytes);
    if (variable.isUnsized())
        variable.size = 0;
}

void parseDeclarator(Lexer &lexer, Variable &variable) {
    const Token name = lexer.takeName("a name");
    variable.name = name.text;
    variable.location = name.location;
    while (lexer.accept("[")) {
        variable.dimensions.push_back(lexer.at("]") ? 0 : parseInteger(lexer));
        lexer.expect("]");
        if (variable.dimensions.size() > 1 && variable.dimensions.back() == 0)
            failAt(name.location, "only the first dimension of '{}' may be unknown", name.text);
        if (variable.dimensions.size() > maxDimensions)
            failAt(name.location, "'{}' has more than {} dimensions", name.text, maxDimensions);
    }
    if (variable.space == StateSpace::Register && !variable.dimensions.empty())
        failAt(name.location, "the register '{}' cannot be an array", name.text);
    computeSize(variable);
}

class InitialiserParser {
public:
    InitialiserParser(Lexer &lexer, Variable &variable, SymbolLookup lookup)
        : lexer(lexer), variable(variable), lookup(lookup), extents(variable.dimensions) {
        if (variable.vectorLength > 1)
            extents.push_back(variable.vectorLength);
    }

    void parse() {
        if (variable.opaque != Variable::Opaque::None) {
            parseOpaqueFields();
            return;
        }
        const uint64_t count = parseLevel(0, 0);
        if (variable.isUnsized()) {
            variable.dimensions.front() = count;
            computeSize(variable);
        }
    }

private:
    // Gives the number of elements found.
    uint64_t parseLevel(size_t level, uint64_t offset) {
        if (level == extents.size()) {
            parseScalar(offset);
            return 1;
        }
        uint64_t stride = variable.type.bytes();
        for (const uint64_t extent : std::span(extents).subspan(level + 1))
            stride *= extent;

        uint64_t count = 0;
        lexer.expect("{");
        for (bool more = !lexer.at("}"); more; more = lexer.accept(",")) {
            if (count == extents[level] && count != 0)
                failAt(lexer.location(), "too many elements for '{}'", variable.name);
            if (offset + count * stride >= maxInitialisedBytes)
                failAt(lexer.location(), "an initialiser covers at most {} bytes", maxInitialisedBytes);
            parseLevel(level + 1, offset + count++ * stride);
        }
        lexer.expect("}");
        return count;
    }

    void parseScalar(uint64_t offset) {
        const Location location = lexer.location();
        const Type type = variable.type;
        lexer.expand(offset - std::exchange(covered, offset + type.bytes()));
        if (atSymbol()) {
            if (type.bits < 32 || type.bits > 64 || type.isFloat())
                failAt(location, "an address does not fit in .{}", nameOf(type));
            parseAddress({.offset = offset, .size = static_cast<uint8_t>(type.bytes())});
            return;
        }
        const Constant constant = parseConstant(lexer);
        if (lexer.accept("(")) {
            parseMaskedByte(offset, constant.bits, location);
            return;
        }
        const bool fitsFloat = type.isNativeFloat() || type == b32 || type == b64;
        if (constant.isFloat() ? !fitsFloat : type.isFloat())
            failAt(location, "this constant cannot initialise a .{}", nameOf(type));
        store(offset, constant.bitsAs(type));
    }

    // `0xFF00(generic(x) + 4)` is one byte of an address, as packed structures need.
    void parseMaskedByte(uint64_t offset, uint64_t mask, const Location &location) {
        const auto shift = static_cast<uint8_t>(std::countr_zero(mask));
        if (mask == 0 || shift % 8 != 0 || mask >> shift != 0xff)
            failAt(location, "a mask must select one whole byte");
        if (atSymbol())
            parseAddress({.offset = offset, .size = 1, .shift = shift});
        else
            store(offset, (parseInteger(lexer) & mask) >> shift);
        lexer.expect(")");
    }

    bool atSymbol() const { return lexer.at(Token::Kind::Word) && !lexer.at("WARP_SZ"); }

    void parseAddress(InitialAddress address) {
        Token name = lexer.take();
        address.isGeneric = name.text == "generic" && lexer.accept("(");
        if (address.isGeneric) {
            name = lexer.takeName("a variable");
            address.addend = parseOffset(lexer);
            lexer.expect(")");
        }
        address.addend += parseOffset(lexer);
        address.symbol = lookup(name.text);
        if (!address.symbol)
            failAt(name.location, "'{}' is not declared", name.text);
        if (const Function *function = address.symbol->asFunction(); function && !function->unit)
            failAt(name.location, "the prototype '{}' has no address", name.text);
        const Variable *target = address.symbol->asVariable();
        if (target && target->space != StateSpace::Global && target->space != StateSpace::Constant)
            failAt(name.location, "an initialiser can only point to .global and .const variables and to functions");
        variable.initialAddresses.push_back(address);
    }

    void store(uint64_t offset, uint64_t bits) {
        variable.initialBytes.resize(offset + variable.type.bytes());
        for (; bits != 0 && offset < variable.initialBytes.size(); bits >>= 8)
            variable.initialBytes[offset++] = static_cast<uint8_t>(bits);
    }

    // `{ filter_mode = nearest, width = 8 }`
    void parseOpaqueFields() {
        variable.unsupported = lexer.location().explain(
            fmt::format("the initialiser of '{}' is not supported; set its fields through the driver", variable.name));
        lexer.expect("{");
        do {
            lexer.takeName("a field");
            lexer.expect("=");
            if (atSymbol())
                lexer.take();
            else
                parseInteger(lexer);
        } while (lexer.accept(","));
        lexer.expect("}");
    }

    Lexer &lexer;
    Variable &variable;
    SymbolLookup lookup;
    std::vector<uint64_t> extents;
    uint64_t covered = 0; // the end of the last element so far
};

std::vector<Variable> parseParameters(Lexer &lexer, bool isKernel) {
    std::vector<Variable> parameters;
    if (!lexer.accept("("))
        return parameters;
    for (bool more = !lexer.at(")"); more; more = lexer.accept(",")) {
        if (!lexer.at(".param") && (isKernel || !lexer.at(".reg")))
            lexer.failExpecting(isKernel ? "'.param'" : "'.param' or '.reg'");
        Variable &parameter = parameters.emplace_back(parseSpecifiers(lexer));
        parseDeclarator(lexer, parameter);
        parameter.isKernelParameter = isKernel;
        parameter.isDefined = true;
        if (parameter.isUnsized() && (isKernel || !lexer.at(")")))
            failAt(parameter.location, "only the last parameter of a .func may have an unknown size");
    }
    lexer.expect(")");
    return parameters;
}

uint32_t parseCount(Lexer &lexer) {
    const Location location = lexer.location();
    const uint64_t count = parseIntegerLiteral(lexer);
    if (count > UINT32_MAX)
        failAt(location, "{} does not fit in 32 bits", count);
    return static_cast<uint32_t>(count);
}

Dim3 parseShape(Lexer &lexer) {
    const Location location = lexer.location();
    Dim3 shape = {parseCount(lexer), 1, 1};
    for (size_t axis = 1; axis < shape.size() && lexer.accept(","); ++axis)
        shape[axis] = parseCount(lexer);
    if (llvm::is_contained(shape, 0U))
        failAt(location, "a block's extents must be positive");
    return shape;
}

// Manual 11.4 and 11.7.
void parseTuningDirectives(Lexer &lexer, Function &function) {
    static constexpr auto clusterDirectives = std::to_array<std::string_view>(
        {".reqnctapercluster", ".explicitcluster", ".maxclusterrank", ".blocksareclusters"});
    KernelDescription &kernel = function.kernel;
    while (true) {
        if (lexer.accept(".maxntid")) {
            const Dim3 shape = parseShape(lexer);
            kernel.maxThreads = llvm::SaturatingMultiply(llvm::SaturatingMultiply(shape[0], shape[1]), shape[2]);
        } else if (lexer.accept(".reqntid")) {
            kernel.requiredBlock = parseShape(lexer);
        } else if (lexer.accept(".maxnreg")) {
            kernel.maxRegisters = parseCount(lexer);
        } else if (lexer.accept(".minnctapersm") || lexer.accept(".maxnctapersm") || lexer.accept(".abi_preserve") ||
                   lexer.accept(".abi_preserve_control")) {
            parseCount(lexer);
        } else if (lexer.accept(".pragma")) {
            skipPragma(lexer);
        } else if (llvm::is_contained(clusterDirectives, lexer.peek().text)) {
            failAt(lexer.location(), "'{}' needs sm_90", lexer.peek().text);
        } else if (!lexer.accept(".noreturn")) {
            return;
        }
    }
}

} // namespace

bool atDeclaration(const Lexer &lexer) {
    return lexer.at(Token::Kind::Directive) && (spaceNamed(lexer.peek().text.substr(1)) || lexer.at(".tex"));
}

void parseDeclaration(Lexer &lexer, Linkage linkage, SymbolLookup lookup, Declare declare) {
    Variable common = parseSpecifiers(lexer);
    common.linkage = linkage;
    common.isDefined = linkage != Linkage::External;
    do {
        Variable variable = common;
        parseDeclarator(lexer, variable);
        if (variable.dimensions.empty() && lexer.accept("<")) {
            declare(std::move(variable), parseIntegerLiteral(lexer));
            lexer.expect(">");
            continue;
        }
        const bool isInitialised = lexer.accept("=");
        const bool isData = variable.space == StateSpace::Global || variable.space == StateSpace::Constant;
        if (isInitialised && !(isData && variable.isDefined))
            failAt(variable.location, "'{}' cannot have an initialiser; only .global and .const definitions can",
                   variable.name);
        if (variable.isUnsized() && variable.isDefined && !isInitialised)
            failAt(variable.location, "the size of '{}' is unknown", variable.name);

        // The variable is in scope within its own initialiser.
        Variable *declared = declare(variable, std::nullopt);
        if (isInitialised)
            InitialiserParser(lexer, declared ? *declared : variable, lookup).parse();
    } while (lexer.accept(","));
    lexer.expect(";");
}

std::vector<Variable> expandRange(Lexer &lexer, const Variable &variable, uint64_t count) {
    if (count > maxRangeOfVariables)
        failAt(variable.location, "outside .reg, '<>' declares at most {} variables", maxRangeOfVariables);
    lexer.expandRange(variable.name, count);
    std::vector<Variable> variables(count, variable);
    for (size_t index = 0; index < count; ++index)
        variables[index].name += std::to_string(index);
    return variables;
}

Function parseFunctionHeading(Lexer &lexer, bool isKernel) {
    Function function;
    function.isFunction = true;
    function.isKernel = isKernel;
    if (lexer.at(".attribute"))
        failAt(lexer.location(), "'.attribute' on a function needs sm_90");
    if (!isKernel)
        function.results = parseParameters(lexer, false);
    const Token name = lexer.takeName("a name");
    function.name = name.text;
    function.location = name.location;
    function.parameters = parseParameters(lexer, isKernel);
    parseTuningDirectives(lexer, function);
    return function;
}

void skipPragma(Lexer &lexer) {
    do
        lexer.take(Token::Kind::String, "a string");
    while (lexer.accept(","));
    lexer.expect(";");
}

Loc parseLoc(Lexer &lexer) {
    const auto parsePosition = [&] { return Loc::Position{parseCount(lexer), parseCount(lexer), parseCount(lexer)}; };
    Loc loc{.position = parsePosition()};
    if (lexer.accept(",")) {
        lexer.expect("function_name");
        lexer.take(lexer.at(Token::Kind::Directive) ? Token::Kind::Directive : Token::Kind::Word, "a label");
        parseOffset(lexer);
        lexer.expect(",");
        lexer.expect("inlined_at");
        loc.inlinedAt = parsePosition();
    }
    return loc;
}

} // namespace microcuda::ptx

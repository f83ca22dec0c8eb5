// Joins modules into a program (manual 11.6): chooses one definition for each name, lays out the data, and works out
// what each kernel reaches.
#include "ptx-frontend/lowering/system_calls.h"
#include "ptx-frontend/program.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <set>

namespace microcuda::ptx {
namespace {

// The limits of compute capability 8.9.
constexpr uint64_t maxStaticSharedBytes = 48 << 10;
constexpr uint64_t maxConstantBytes = 64 << 10;
constexpr uint64_t maxDataBytes = uint64_t{1} << 46;

// C++ marks a pointer to a virtual member function by its low bit, so addresses must be even.
constexpr uint64_t functionAddressStep = 16;

template <class Visit>
void forEachGlobalSymbol(Program &program, Visit visit) {
    for (Unit &unit : program.units) {
        for (Variable &variable : unit.variables)
            if (variable.linkage != Linkage::Internal)
                visit(variable);
        for (Function &function : unit.functions)
            if (function.linkage != Linkage::Internal || !function.isDefined)
                visit(function);
    }
}

bool isStrong(const Symbol &symbol) { return symbol.isDefined && symbol.linkage < Linkage::Weak; }

// Of the definitions of one name, the first with the highest rank wins.
auto rankOf(const Symbol &symbol) {
    const Variable *common = symbol.linkage == Linkage::Common ? symbol.asVariable() : nullptr;
    const bool isInitialised = common && !(common->initialBytes.empty() && common->initialAddresses.empty());
    return std::tuple(symbol.isDefined, isStrong(symbol), common ? common->size : 0, isInitialised);
}

// The driver itself provides dynamic shared memory and the system calls.
void requireDefinition(const Symbol &symbol) {
    const Variable *variable = symbol.asVariable();
    if (symbol.isDefined || (variable ? variable->space == StateSpace::Shared : !symbol.unsupported.empty()))
        return;
    if (variable || !systemCallFor(*symbol.asFunction()))
        failAt(symbol.location, "'{}' is used but never defined; link the module that defines it", symbol.name);
}

// The device runtime's entry points are valid in PTX that no module defines them for.
void markDeviceRuntimeCalls(Program &program) {
    forEachGlobalSymbol(program, [](Symbol &symbol) {
        if (symbol.isFunction && !symbol.isDefined && !systemCallFor(*symbol.asFunction()) &&
            (symbol.name.starts_with("cuda") || symbol.name.starts_with("__cuda")))
            symbol.unsupported = symbol.location.explain(
                fmt::format("'{}' belongs to the CUDA device runtime, which is not supported", symbol.name));
    });
}

// Compiling one module alone, ptxas warns of an .extern variable that nothing defines, and then defines it.
void defineLoneExternals(Unit &unit) {
    for (Variable &variable : unit.variables)
        if (variable.space != StateSpace::Shared && !variable.isUnsized())
            variable.isDefined = true;
}

void numberFunctions(Program &program) {
    std::set<const Symbol *> taken;
    for (const Unit &unit : program.units) {
        for (const Function &function : unit.functions)
            if (!function.replacement)
                for (const Function *target : function.takesAddressOf)
                    taken.insert(&target->resolved());
        for (const Variable &variable : unit.variables)
            if (!variable.replacement)
                for (const InitialAddress &address : variable.initialAddresses)
                    taken.insert(&address.symbol->resolved());
    }
    uint64_t address = 0;
    for (Unit &unit : program.units)
        for (Function &function : unit.functions) {
            if (!taken.contains(&function))
                continue;
            function.address = address += functionAddressStep;
            if (!function.isKernel)
                program.indirectTargets[function.signature()].push_back(&function);
        }
}

std::vector<Variable *> placeVariables(Program &program, StateSpace space) {
    ModuleDescription &module = program.description;
    std::vector<Variable *> placed;
    for (Unit &unit : program.units)
        for (Variable &variable : unit.variables) {
            if (variable.space != space || !variable.isDefined || variable.replacement)
                continue;
            // Programs count on the hardware's generous alignment of globals more than they should.
            const uint64_t alignment = std::max<uint64_t>(variable.alignment, space == StateSpace::Global ? 16 : 1);
            variable.offset = llvm::alignTo(module.dataBytes, alignment);
            module.dataBytes = variable.offset + variable.size;
            module.dataAlignment = std::max(module.dataAlignment, alignment);
            const uint64_t limit = space == StateSpace::Constant ? maxConstantBytes : maxDataBytes;
            if (module.dataBytes > limit)
                failAt(variable.location, "with '{}', .{} variables take more than {} bytes", variable.name,
                       nameOf(space), limit);
            placed.push_back(&variable);
        }
    return placed;
}

VariableSpace describeSpace(const Variable &variable) {
    if (variable.opaque == Variable::Opaque::Surface)
        return VariableSpace::SurfaceReference;
    if (variable.opaque != Variable::Opaque::None)
        return VariableSpace::TextureReference;
    if (variable.isManaged)
        return VariableSpace::Managed;
    return variable.space == StateSpace::Constant ? VariableSpace::Constant : VariableSpace::Global;
}

void describeVariable(ModuleDescription &module, Variable &variable) {
    std::vector<uint8_t> bytes = std::move(variable.initialBytes);
    for (const InitialAddress &address : variable.initialAddresses) {
        const Symbol &symbol = address.symbol->resolved();
        requireDefinition(symbol);
        const Variable *target = symbol.asVariable();
        const uint64_t value = (target ? target->offset : symbol.asFunction()->address) + address.addend;
        if (target && (address.isGeneric || target->space == StateSpace::Global)) {
            module.relocations.push_back(
                {variable.offset + address.offset, static_cast<int64_t>(value), address.size, address.shift});
            continue;
        }
        // A function's address, and an address in the .const space, do not depend on where the data is.
        bytes.resize(std::max(bytes.size(), address.offset + address.size));
        for (unsigned index = 0; index < address.size; ++index)
            bytes[address.offset + index] = static_cast<uint8_t>(value >> (address.shift + 8 * index));
    }
    module.variables.push_back(
        {variable.name, describeSpace(variable), variable.offset, variable.size, std::move(bytes)});
}

void describeKernel(Program &program, const Function &function) {
    if (!program.kernels.emplace(function.name, &function).second)
        return; // an earlier module has a private kernel of this name
    const Reach reach = reachOf(program, function);
    if (reach.staticSharedBytes > maxStaticSharedBytes)
        failAt(function.location,
               "'{}' declares {} bytes of shared memory, and the limit is {}; allocate more at launch", function.name,
               reach.staticSharedBytes, maxStaticSharedBytes);

    uint64_t localBytes = 0;
    for (const Symbol *symbol : reach.symbols) {
        requireDefinition(*symbol);
        localBytes += symbol->isFunction ? symbol->asFunction()->localBytes : 0;
    }
    KernelDescription &kernel = program.description.kernels.emplace_back(function.kernel);
    kernel.name = function.name;
    kernel.staticSharedBytes = static_cast<uint32_t>(reach.staticSharedBytes);
    kernel.declaredLocalBytes = static_cast<uint32_t>(std::min<uint64_t>(localBytes, UINT32_MAX));
    kernel.unsupported = unsupportedIn(reach);
}

// Variables of known size come in the order of their declarations. All others start where those end.
void layOutSharedMemory(Reach &reach) {
    std::vector<const Variable *> variables;
    for (const Symbol *symbol : reach.symbols)
        if (const Variable *variable = symbol->asVariable(); variable && variable->space == StateSpace::Shared)
            variables.push_back(variable);
    std::ranges::sort(variables, {}, [](const Variable *variable) {
        return std::tuple(!variable->isDefined, variable->location.line, variable->location.column,
                          std::string_view(variable->name));
    });

    uint64_t &end = reach.staticSharedBytes;
    for (const Variable *variable : variables) {
        end = llvm::alignTo(end, std::max<uint64_t>(variable->alignment, variable->isDefined ? 1 : 16));
        reach.sharedOffsets[variable] = end;
        end += variable->isDefined ? variable->size : 0;
    }
    for (const Variable *variable : variables)
        if (!variable->isDefined)
            reach.sharedOffsets[variable] = end;
}

} // namespace

Signature Function::signature() const {
    Signature signature;
    std::ranges::transform(results, std::back_inserter(signature.first), &Variable::bits);
    std::ranges::transform(parameters, std::back_inserter(signature.second), &Variable::bits);
    return signature;
}

void checkSameSymbol(const Symbol &earlier, const Symbol &later, bool mayCoexist) {
    const auto complain = [&](std::string_view problem) {
        failAt(later.location, "'{}' {} at {}:{}", later.name, problem, earlier.location.source->name,
               earlier.location.line);
    };
    if (!mayCoexist)
        complain("is already defined");
    const auto kindOf = [](const Symbol &symbol) {
        const Function *function = symbol.asFunction();
        return function ? std::tuple(StateSpace::Generic, function->isKernel, function->signature())
                        : std::tuple(symbol.asVariable()->space, false, Signature());
    };
    if (kindOf(earlier) != kindOf(later))
        complain("does not match its declaration");
}

void resolveSymbols(Program &program) {
    std::unordered_map<std::string_view, const Symbol *> chosen;
    forEachGlobalSymbol(program, [&](const Symbol &symbol) {
        const auto [entry, isFirst] = chosen.try_emplace(symbol.name, &symbol);
        if (isFirst)
            return;
        checkSameSymbol(*entry->second, symbol, !isStrong(*entry->second) || !isStrong(symbol));
        if (rankOf(symbol) > rankOf(*entry->second))
            entry->second = &symbol;
    });
    forEachGlobalSymbol(program, [&](Symbol &symbol) {
        const Symbol *winner = chosen.at(symbol.name);
        const Variable *variable = symbol.asVariable();
        // Each declaration of dynamic shared memory keeps its own alignment.
        const bool isDynamicShared = variable && variable->space == StateSpace::Shared && !winner->isDefined;
        if (winner != &symbol && !isDynamicShared)
            symbol.replacement = winner;
    });
}

void layOut(Program &program) {
    ModuleDescription &module = program.description;
    for (const Unit &unit : program.units) {
        module.ptxVersion = std::max(module.ptxVersion, unit.version);
        module.architecture = std::max(module.architecture, unit.target);
    }
    if (program.units.size() == 1)
        defineLoneExternals(program.units.front());
    markDeviceRuntimeCalls(program);
    numberFunctions(program);

    std::vector<Variable *> variables = placeVariables(program, StateSpace::Constant);
    program.constantBytes = module.dataBytes;
    std::ranges::copy(placeVariables(program, StateSpace::Global), std::back_inserter(variables));
    // A lookup by name should find a visible variable before another module's private one.
    std::ranges::sort(variables, {}, [](const Variable *variable) {
        return std::pair(variable->linkage == Linkage::Internal, variable->offset);
    });
    for (Variable *variable : variables)
        describeVariable(module, *variable);

    for (const Unit &unit : program.units)
        for (const Function &function : unit.functions)
            if (function.isKernel && function.isDefined && !function.replacement)
                describeKernel(program, function);
}

Reach reachOf(const Program &program, const Function &kernel) {
    llvm::SetVector<const Symbol *> symbols;
    std::set<const std::vector<const Function *> *> targetLists;
    symbols.insert(&kernel);
    for (size_t next = 0; next < symbols.size(); ++next) {
        const Function *function = symbols[next]->asFunction();
        if (!function)
            continue;
        for (const Symbol *used : function->uses)
            symbols.insert(&used->resolved());
        for (const Signature &signature : function->indirectCalls) {
            const auto targets = program.indirectTargets.find(signature);
            if (targets != program.indirectTargets.end() && targetLists.insert(&targets->second).second)
                symbols.insert_range(targets->second);
        }
    }
    Reach reach{.symbols = {symbols.begin(), symbols.end()}};
    layOutSharedMemory(reach);
    return reach;
}

std::string unsupportedIn(const Reach &reach) {
    const auto found =
        std::ranges::find_if(reach.symbols, [](const Symbol *symbol) { return !symbol->unsupported.empty(); });
    return found == reach.symbols.end() ? "" : (*found)->unsupported;
}

} // namespace microcuda::ptx

// A checked and linked program: its modules, and their variables and functions.
//
// Instructions are not kept. A function remembers where its body starts and what the body uses, and lowering parses
// it again. So a program is little larger than its text, and a kernel costs nothing more until it is launched.
#pragma once

#include "ptx-frontend/syntax/lexer.h"
#include "ptx-frontend/type.h"

#include <deque>
#include <map>
#include <unordered_map>

namespace microcuda::ptx {

constexpr unsigned newestTarget = 89;
constexpr unsigned oldestVersion = 14; // the first to declare a kernel's parameters in its heading
constexpr unsigned newestVersion = 95;

struct Function;
struct Unit;
struct Variable;

enum class Linkage : uint8_t { Internal, External, Visible, Weak, Common };

struct Symbol {
    std::string name;
    Location location;
    Linkage linkage = Linkage::Internal;
    bool isFunction = false;
    bool isDefined = false;
    // The symbol that the linker, or an .alias, chose in place of this one.
    const Symbol *replacement = nullptr;
    // Why the kernels that reach this symbol cannot run, if it involves a valid form that we lack.
    std::string unsupported;

    const Symbol &resolved() const { return replacement ? replacement->resolved() : *this; }
    const Variable *asVariable() const;
    const Function *asFunction() const;
};

// `(address of symbol + addend) >> shift`, cut to `size` bytes, at `offset` in a variable.
struct InitialAddress {
    uint64_t offset = 0;
    const Symbol *symbol = nullptr;
    uint64_t addend = 0;
    bool isGeneric = false;
    uint8_t size = 8;
    uint8_t shift = 0;
};

// Also a register or a parameter.
struct Variable : Symbol {
    enum class Opaque : uint8_t { None, Texture, Sampler, Surface };

    StateSpace space = StateSpace::Register;
    Type type;
    Opaque opaque = Opaque::None; // holds a u64 handle
    uint8_t vectorLength = 1;
    bool isManaged = false;
    bool isKernelParameter = false;
    std::vector<uint64_t> dimensions; // a first one of 0 is unknown
    uint64_t alignment = 1;
    uint64_t size = 0;
    uint64_t offset = 0; // in the module's data or the kernel's parameters; of a module's register, its number
    std::vector<uint8_t> initialBytes;
    std::vector<InitialAddress> initialAddresses;

    uint64_t elementBytes() const { return uint64_t{type.bytes()} * vectorLength; }
    uint64_t bits() const { return type.isPredicate() ? 1 : 8 * size; }
    bool isUnsized() const { return !dimensions.empty() && dimensions.front() == 0; }
};

// The bits in each of a function's results and parameters. An indirect call may reach any function whose
// address is taken and whose signature is the call's.
using Signature = std::pair<std::vector<uint64_t>, std::vector<uint64_t>>;

// Also a kernel or a call prototype.
struct Function : Symbol {
    const Unit *unit = nullptr;
    bool isKernel = false;
    std::vector<Variable> results;
    std::vector<Variable> parameters;
    KernelDescription kernel;
    std::optional<Lexer> body; // at the opening brace

    // What the body declares outside registers and the stack, in order, and what it refers to.
    std::vector<const Symbol *> statics;
    std::vector<const Symbol *> uses;
    std::vector<const Function *> takesAddressOf;
    std::vector<Signature> indirectCalls;
    uint64_t localBytes = 0;

    uint64_t address = 0; // 0 unless it is taken

    Signature signature() const;
};

inline const Variable *Symbol::asVariable() const { return isFunction ? nullptr : static_cast<const Variable *>(this); }
inline const Function *Symbol::asFunction() const { return isFunction ? static_cast<const Function *>(this) : nullptr; }

// One PTX module. Deques keep addresses stable as it grows.
struct Unit {
    PtxSource source;
    unsigned version = 0;
    unsigned target = 0;
    bool mapsDoubles = false; // .target map_f64_to_f32
    std::deque<Variable> variables;
    std::deque<Function> functions;
    std::unordered_map<std::string_view, Symbol *> symbols;
    std::map<uint64_t, std::string_view> files; // by their .file index
};

// Everything that one kernel can reach, and the layout of its shared memory.
struct Reach {
    std::vector<const Symbol *> symbols; // resolved, starting with the kernel
    std::unordered_map<const Variable *, uint64_t> sharedOffsets;
    uint64_t staticSharedBytes = 0;
};

struct Program {
    std::deque<Unit> units;
    ModuleDescription description;
    uint64_t constantBytes = 0; // .const variables come first in the module's data
    std::unordered_map<std::string_view, const Function *> kernels;
    std::map<Signature, std::vector<const Function *>> indirectTargets;
};

void parseUnit(Unit &unit);

// Fails unless two declarations of one name agree and, as `mayCoexist` says, do not both claim to define it.
void checkSameSymbol(const Symbol &earlier, const Symbol &later, bool mayCoexist);
// Resolves symbols between the units. It fails on conflicts, but not on what stays undefined.
void resolveSymbols(Program &program);
// Lays out the data and describes the kernels. Now all that a kernel or an initialiser reaches must be defined.
void layOut(Program &program);
Reach reachOf(const Program &program, const Function &kernel);
// Why the kernel cannot run, or empty.
std::string unsupportedIn(const Reach &reach);

} // namespace microcuda::ptx

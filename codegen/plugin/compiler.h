// The compiler as the driver and the pack builder see it. It lives in a plug-in, libmicrocuda-compiler.so, so that
// only a process that has something to compile loads LLVM. Any thread may call anything here; failures throw Error.
#pragma once

#include "codegen/pipeline.h"
#include "pack/image.h"

#include <memory>
#include <span>

namespace microcuda::codegen {

// Checked and linked PTX.
class CheckedProgram {
public:
    virtual ~CheckedProgram() = default;

    virtual const ModuleDescription &description() const = 0;

    // See pipeline.h.
    virtual std::vector<BlockClass> coveringBlockClasses(std::string_view kernel) const = 0;
    virtual CompiledKernel compile(std::string_view kernel, BlockClass blocks, CpuTarget target,
                                   const std::string &symbol) const = 0;
    // The same, with the checks of pack/check_abi.h.
    virtual CompiledKernel compileChecked(std::string_view kernel, BlockClass blocks, CpuTarget target,
                                          const std::string &symbol) const = 0;
};

class Compiler {
public:
    virtual std::unique_ptr<const CheckedProgram> parse(std::vector<PtxSource> sources) const = 0;

    // Checks the inputs of a link that is not yet complete, so allows undefined symbols.
    virtual void check(std::vector<PtxSource> sources) const = 0;

    // Maps a kernel into this process and gives its entry point. The code stays while the pointer does.
    virtual std::shared_ptr<void> map(const CompiledKernel &kernel) const = 0;

    // Makes a shared object that exports the kernels' symbols. The same kernels give the same bytes.
    virtual std::string link(std::span<const CompiledKernel> kernels) const = 0;

    // Turns NVPTX LLVM IR, as text or bitcode, into PTX. `libdevice` is bitcode, or empty if there is none.
    virtual std::string emitPtx(std::string_view ir, std::string_view name, std::string_view libdevice) const = 0;

protected:
    ~Compiler() = default;
};

// Opens the plug-in on first use. Throws CompilerNotFound.
const Compiler &compiler();

// Differs between builds of the plug-in, and does not open it. Throws CompilerNotFound.
const std::string &compilerFingerprint();

// The plug-in's one export. It gives null to a caller from another release, whose idea of this file may differ.
extern "C" [[gnu::visibility("default")]] const Compiler *microcudaCompiler(const char *release);

} // namespace microcuda::codegen

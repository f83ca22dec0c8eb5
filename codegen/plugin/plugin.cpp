// The plug-in's side of compiler.h.
#include "codegen/plugin/backends.h"
#include "codegen/plugin/compiler.h"
#include "codegen/plugin/llvm_use.h"

namespace microcuda::codegen {
namespace {

class ParsedProgram final : public CheckedProgram {
public:
    explicit ParsedProgram(std::vector<PtxSource> sources) : program(ptx::parseProgram(std::move(sources))) {}

    const ModuleDescription &description() const override { return ptx::describe(*program); }

    std::vector<BlockClass> coveringBlockClasses(std::string_view kernel) const override {
        const LlvmUse use;
        return codegen::coveringBlockClasses(*program, kernel);
    }

    CompiledKernel compile(std::string_view kernel, BlockClass blocks, CpuTarget target,
                           const std::string &symbol) const override {
        const LlvmUse use;
        return compileKernel(*program, kernel, blocks, target, symbol);
    }

    CompiledKernel compileChecked(std::string_view kernel, BlockClass blocks, CpuTarget target,
                                  const std::string &symbol) const override {
        const LlvmUse use;
        return compileKernel(*program, kernel, blocks, target, symbol, /*isChecked=*/true);
    }

private:
    std::shared_ptr<const ptx::Program> program;
};

class LlvmCompiler final : public Compiler {
public:
    std::unique_ptr<const CheckedProgram> parse(std::vector<PtxSource> sources) const override {
        const LlvmUse use;
        return std::make_unique<ParsedProgram>(std::move(sources));
    }

    void check(std::vector<PtxSource> sources) const override {
        const LlvmUse use;
        ptx::checkSources(std::move(sources));
    }

    std::shared_ptr<void> map(const CompiledKernel &kernel) const override { return mapWithOrc(kernel); }

    std::string link(std::span<const CompiledKernel> kernels) const override { return linkWithLld(kernels); }

    std::string emitPtx(std::string_view ir, std::string_view name, std::string_view libdevice) const override {
        return emitWithNvptx(ir, name, libdevice);
    }
};

constexpr LlvmCompiler llvmCompiler;

} // namespace

const Compiler *microcudaCompiler(const char *release) {
    return std::string_view(release) == MICROCUDA_RELEASE ? &llvmCompiler : nullptr;
}

} // namespace microcuda::codegen

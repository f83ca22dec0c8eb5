#include "pack-builder/gpu_code.h"

#include "support/error.h"
#include "support/scratch_folder.h"
#include "support/text.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

namespace microcuda::builder {
namespace {

// A private folder for one run. Its files have fixed names, so that no path finds its way into a cubin.
class Assembler {
public:
    explicit Assembler(const Path &ptxas) : program(ptxas.empty() ? "ptxas" : std::filesystem::absolute(ptxas)) {}

    // Gives true on success, and leaves what was printed in the file `log`.
    bool run(std::vector<std::string> words) const {
        words.insert(words.begin(), program);
        std::vector<char *> arguments(words.size() + 1);
        for (size_t index = 0; index < words.size(); ++index)
            arguments[index] = words[index].data();
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_addchdir_np(&actions, folder.path.c_str());
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "log", O_WRONLY | O_CREAT | O_TRUNC, 0600);
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
        pid_t child = 0;
        const int problem = posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
        posix_spawn_file_actions_destroy(&actions);
        if (problem != 0)
            fail(ErrorCode::CompilerNotFound,
                 "cannot run {}: {}; an sm_NN target needs a CUDA toolkit in CUDA_HOME, and compute_NN needs none",
                 program.native(), std::strerror(problem));
        int status = 0;
        return waitpid(child, &status, 0) == child && status == 0;
    }

    const Path program;
    const ScratchFolder folder;
};

std::string assemble(const PtxSource &source, GpuTarget target, bool isPart, const Path &ptxas) {
    const Assembler assembler(ptxas);
    replaceFile(assembler.folder.path / "module.ptx", withPlainLineEnds(source.text));
    std::vector<std::string> words = {"-arch", nameOf(target), "module.ptx", "-o", "module.cubin"};
    if (!source.fuseMultiplyAdd)
        words.emplace_back("--fmad=false");
    if (isPart)
        words.emplace_back("--compile-only");
    if (!assembler.run(words))
        fail(ErrorCode::InvalidPtx, "ptxas cannot build {} for {}: {}", source.name, nameOf(target),
             split(readFile(assembler.folder.path / "log"), '\n').front());
    return readFile(assembler.folder.path / "module.cubin");
}

} // namespace

std::string versionOfPtxas(const Path &ptxas) {
    const Assembler assembler(ptxas);
    if (!assembler.run({"--version"}))
        fail(ErrorCode::CompilerNotFound, "{} does not run; set CUDA_HOME", assembler.program.native());
    return readFile(assembler.folder.path / "log");
}

std::string makeGpuCode(std::span<const PtxSource> sources, GpuTarget target, const Path &ptxas) {
    std::vector<std::string> parts;
    for (const PtxSource &source : sources)
        parts.push_back(target.form == GpuTarget::Form::Ptx ? withPlainLineEnds(source.text)
                                                            : assemble(source, target, sources.size() > 1, ptxas));
    return parts.size() == 1 ? parts.front()
                             : makeLinkContainer(std::vector<std::string_view>(parts.begin(), parts.end()));
}

} // namespace microcuda::builder

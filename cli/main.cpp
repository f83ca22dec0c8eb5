// The microcuda command: its options and help. This is the only file that includes CLI11.
#include "cli/commands.h"
#include "support/text.h"

#include <CLI/CLI.hpp>

#include <cstdio>

namespace microcuda::cli {
namespace {

constexpr int failureStatus = 1, usageStatus = 2;

using Action = std::function<int()>;

// Adds a subcommand that, if chosen, leaves its work in `action`.
template <class Options>
std::pair<CLI::App &, Options &> addCommand(CLI::App &parent, const char *name, const char *summary,
                                            int (*run)(const Options &), Action &action) {
    const auto options = std::make_shared<Options>();
    CLI::App *command = parent.add_subcommand(name, summary);
    command->callback([=, &action] { action = [=] { return run(*options); }; });
    return {*command, *options};
}

// An option that takes one value each time it is given, so that it does not swallow the inputs after it.
void addRepeatable(CLI::App &command, const char *name, const char *value, std::vector<std::string> &values,
                   const char *help) {
    command.add_option(name, values, help)->type_name(value)->allow_extra_args(false);
}

void addCheck(CLI::App &command, bool &check, std::string &report) {
    CLI::Option *flag =
        command.add_flag("--check", check, "Find faults in the kernels; the status is 66 if there are any");
    command.add_option("--report", report, "Write the findings as JSON too")->type_name("FILE")->needs(flag);
}

void addPackBuild(CLI::App &pack, Action &action) {
    auto [command, options] = addCommand(pack, "build", "Compile kernels into a pack", packBuildCommand, action);
    command.add_option("INPUT", options.inputs,
                       "PTX, fatbins, cubins with PTX, executables, libraries, NVPTX LLVM IR, folders, recordings");
    command.add_option("-o,--output", options.output, "The pack to make or replace")->type_name("DIR")->required();
    addRepeatable(
        command, "--target", "T", options.targets,
        "x86-64-v2, x86-64-v3, x86-64-v4, aarch64, host, sm_NN or compute_NN (default: the three x86-64 levels)");
    addRepeatable(command, "--native", "FILE", options.overrides,
                  "Seal KERNEL.so or KERNEL.cubin as a native override");
    addRepeatable(command, "--switch", "K=V", options.switches, "Build for processes that have this variable");
    addRepeatable(command, "--alias", "IMAGE=PTX", options.aliases, "Let a cubin without PTX stand for its PTX");
    addRepeatable(command, "--block", "[KERNEL=]X,Y,Z", options.blocks, "Add code specialised to this block shape");
    command.add_option("--profile", options.profile, "Narrow the API: d4r, or a file of rules")->type_name("NAME");
    command.add_flag("--only-launched", options.onlyLaunched, "Leave out a recording's kernels that never ran");
    command.add_option("--libdevice", options.libdevice, "libdevice.10.bc, for LLVM IR")->type_name("FILE");
    command.add_option("--save-ptx", options.ptxDirectory, "Keep the PTX made from LLVM IR")->type_name("DIR");
    command.add_option("-j,--jobs", options.jobs, "Threads (default: one for each core)")->type_name("N");
    command.add_flag("-q,--quiet", options.quiet, "Print only warnings and errors");
    command.footer("Example:\n  microcuda pack build kernels.ptx -o pack\n  microcuda run --pack pack -- ./program");
}

void addPackInspect(CLI::App &pack, Action &action) {
    auto [command, options] = addCommand(pack, "inspect", "Show what a pack holds", packInspectCommand, action);
    command.add_option("DIR", options.directory, "The pack")->required();
    command.add_flag("--json", options.json, "Print JSON");
}

void addPackVerify(CLI::App &pack, Action &action) {
    auto [command, options] = addCommand(pack, "verify", "Check every byte of a pack", packVerifyCommand, action);
    command.add_option("DIR", options.directory, "The pack")->required();
    command.add_option("--key,--public-key", options.publicKey, "Require this public key's signature")
        ->type_name("FILE")
        ->envname("MICROCUDA_PUBLIC_KEY");
    command.footer("The exit status is 0 if the pack passes and 1 if it is refused.");
}

void addPackKeygen(CLI::App &pack, Action &action) {
    auto [command, options] =
        addCommand(pack, "keygen", "Make a signing key pair, in minisign's format", packKeygenCommand, action);
    command.add_option("--key,--secret-key", options.secretKey, "Where to write the secret key")
        ->type_name("FILE")
        ->capture_default_str();
    command
        .add_option("--public-key", options.publicKey, "Where to write the public key (default: beside it, as .pub)")
        ->type_name("FILE");
    command.add_flag("--encrypt", options.encrypt, "Protect the secret key with a password");
}

void addPackSign(CLI::App &pack, Action &action) {
    auto [command, options] = addCommand(pack, "sign", "Check a pack and sign its manifest", packSignCommand, action);
    command.add_option("DIR", options.directory, "The pack")->required();
    command.add_option("--key", options.secretKey, "The secret key")->type_name("FILE")->required();
    command.footer("A key's password is read from the terminal, or else from standard input.");
}

void addRun(CLI::App &app, Action &action) {
    auto [command, options] =
        addCommand(app, "run", "Run a CUDA program, or a build, on MicroCUDA", runCommand, action);
    command.add_option("--pack", options.pack, "Take kernels from this pack alone")->type_name("DIR");
    command.add_option("--record", options.record, "Save the images that it loads, for `pack build`")->type_name("DIR");
    command.add_option("--backend", options.backend, "Where kernels run (default: cpu)")
        ->check(CLI::IsMember({"cpu", "nvidia", "auto"}));
    addCheck(command, options.check, options.report);
    command.add_option("PROGRAM", options.command, "The program and its arguments, after --")->required();
    command.positionals_at_end();
    command.footer("The program takes this command's place, so signals and the exit status are its own.\n"
                   "Examples:\n  microcuda run -- ./program --its-option\n  microcuda run -- make");
}

CLI::App &addLaunch(CLI::App &app, Action &action) {
    auto [command, options] = addCommand(app, "launch", "Run one kernel with no host program", launchCommand, action);
    command.add_option("FILE", options.file, "PTX, or a fatbin or cubin that holds it")->required();
    addRepeatable(command, "--param", "TYPE:VALUES", options.parameters,
                  "The next argument: i32:7, f32[]:1,2, f64[1024] for zeros, or @FILE.npy");
    addRepeatable(command, "--save", "N=FILE", options.saves, "Write array N as .npy, in place of printing");
    command.option_defaults()->take_last();
    command.add_option("--kernel", options.kernel, "The entry to run")->type_name("NAME")->required();
    command.add_option("--grid", options.grid, "Blocks")->type_name("X,Y,Z")->capture_default_str();
    command.add_option("--block", options.block, "Threads in a block")->type_name("X,Y,Z")->capture_default_str();
    command.add_option("--shared", options.sharedBytes, "Dynamic shared memory")->type_name("BYTES");
    command.add_option("--output-param", options.outputParameter, "The array to print (default: 0)")->type_name("N");
    command.add_option("--output-count", options.outputCount, "Values to print (default: all)")->type_name("N");
    addCheck(command, options.check, options.report);
    CLI::Option *time = command.add_flag("--time", options.time, "Repeat the launch, and print its times on stderr");
    command.add_option("--repeat", options.repeat, "Timed launches after the first")
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000))
        ->capture_default_str()
        ->needs(time);
    command.footer("Types: i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64. The exit status is 1 after any error.\n"
                   "Example:\n  microcuda launch add.ptx --kernel add --param 'i64[]:1,2,3' --param i64:10 --block 3");
    return command;
}

void addSnapshot(CLI::App &app, Action &action) {
    auto [command, options] =
        addCommand(app, "snapshot", "Save a kernel's arguments and memory after each launch", snapshotCommand, action);
    command.add_option("--kernel", options.kernel, "Its C++ name or its symbol")->type_name("NAME")->required();
    command.add_option("-o,--output", options.output, "The snapshot to make or replace")->type_name("DIR")->required();
    command.add_option("--args", options.types, "Its parameters' types (default: from the symbol)")->type_name("TYPES");
    command.add_option("--timeout", options.timeout, "End the program after this long")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.001, 1e9).description(""));
    command.add_option("--pack", options.run.pack, "Take kernels from this pack alone")->type_name("DIR");
    command.add_option("--backend", options.run.backend, "Where kernels run, as for `run`")
        ->check(CLI::IsMember({"cpu", "nvidia", "auto"}));
    command.add_option("PROGRAM", options.run.command, "The program and its arguments, after --")->required();
    command.positionals_at_end();
    command.footer(
        "The exit status is 0 for a whole snapshot and 2 otherwise.\n"
        "Example:\n  microcuda snapshot --kernel scale --args 'float*,{double*,int}' -o before -- ./program");
}

void addCompare(CLI::App &app, Action &action) {
    auto [command, options] = addCommand(app, "compare", "Compare two snapshots", compareCommand, action);
    command.add_option("REFERENCE", options.reference, "A snapshot")->required();
    command.add_option("CANDIDATE", options.candidate, "The snapshot to hold against it")->required();
    const CLI::Validator notNegative = CLI::NonNegativeNumber.description("");
    command.add_option("--atol", options.absolute, "Absolute tolerance (default: 0)")->check(notNegative);
    command.add_option("--rtol", options.relative, "Tolerance relative to the reference (default: 0)")
        ->check(notNegative);
    command.add_flag("--equal-nan", options.equalNan, "Let a NaN match a NaN");
    command.add_flag("--json", options.json, "Print JSON");
    command.footer("The exit status is 0 on a match, 1 on a mismatch and 2 on an error.");
}

int dispatch(int argc, char **argv) {
    CLI::App app("Runs CUDA programs on the CPU, and seals their kernels into packs.", "microcuda");
    app.set_version_flag("--version", "microcuda " MICROCUDA_RELEASE);
    app.require_subcommand(1);

    Action action;
    addRun(app, action);
    const CLI::App &launch = addLaunch(app, action);
    addSnapshot(app, action);
    addCompare(app, action);
    CLI::App &pack = *app.add_subcommand("pack", "Build, check and sign packs")->require_subcommand(1);
    addPackBuild(pack, action);
    addPackVerify(pack, action);
    addPackInspect(pack, action);
    addPackKeygen(pack, action);
    addPackSign(pack, action);
    addCommand(app, "info", "Show this machine's targets and the settings in force", infoCommand, action);

    // `launch` stands in for warpforth-runner, which has one status for every error.
    std::vector<const char *> words(argv, argv + argc);
    if (argc > 0 && std::filesystem::path(argv[0]).filename() == "warpforth-runner")
        words.insert(words.begin() + 1, "launch");
    try {
        app.parse(static_cast<int>(words.size()), words.data());
    } catch (const CLI::ParseError &problem) {
        return app.exit(problem) == 0 ? 0 : launch.parsed() ? failureStatus : usageStatus;
    }
    return action();
}

} // namespace
} // namespace microcuda::cli

int main(int argc, char **argv) try {
    const int status = microcuda::cli::dispatch(argc, argv);
    if (std::fflush(stdout) != 0)
        throw std::system_error(errno, std::generic_category(), "cannot write the output");
    return status;
} catch (const std::exception &problem) {
    (void)std::fprintf(stderr, "microcuda: %s\n", microcuda::printable(problem.what()).c_str());
    return microcuda::cli::failureStatus;
}

// microcuda snapshot: runs the program while the library saves bytes, then finishes each launch that it saved.
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/signature.h"
#include "cli/snapshot_format.h"
#include "cli/snapshot_values.h"
#include "libcuda/snapshot/staging.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <set>

namespace microcuda::cli {
namespace {

namespace fs = std::filesystem;

// An earlier snapshot is replaced, but nothing else is ever deleted.
void prepare(const Path &directory, const std::string &kernel) {
    makeDirectories(directory);
    try {
        if (!fs::is_empty(directory))
            (void)readIndex(directory);
    } catch (const Error &) {
        fail(ErrorCode::InvalidValue, "{} holds something other than a snapshot; name a new or empty folder",
             directory.native());
    }
    writeIndex(directory, {.kernel = kernel, .problem = "it is cut off: `microcuda snapshot` did not finish"});
    for (const fs::directory_entry &entry : fs::directory_iterator(directory)) {
        const std::string name = entry.path().filename();
        const std::optional<size_t> number = parseNumber<size_t>(split(name, '-').back());
        if (name == snapshot::seenFile || name == snapshot::problemFile ||
            (number && name == snapshot::launchFolder(*number)))
            fs::remove_all(entry.path());
    }
}

[[noreturn]] void becomeProgram(const SnapshotOptions &options) {
    try {
        setenv("MICROCUDA_SNAPSHOT", fs::absolute(options.output).c_str(), 1);
        setenv("MICROCUDA_SNAPSHOT_KERNEL", options.kernel.c_str(), 1);
        _exit(runCommand(options.run));
    } catch (const std::exception &problem) {
        log(LogLevel::Error, problem.what());
        _exit(snapshotErrorStatus);
    }
}

// Says what went wrong, if anything did.
std::string runProgram(const SnapshotOptions &options) {
    const Child child(options.run.command.front(), {SIGALRM, SIGINT, SIGTERM, SIGHUP});
    // A group of its own lets a timeout end the program's children too, but takes the terminal's input from it.
    const bool hasLimit = options.timeout > 0;
    if (hasLimit)
        setpgid(child.id(), child.id()); // in both processes, as either may come first
    if (child.id() == 0)
        becomeProgram(options);

    const auto microseconds = static_cast<long>(options.timeout * 1e6);
    itimerval limit{.it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
    setitimer(ITIMER_REAL, &limit, nullptr);
    std::string problem;
    const int status = child.wait([&](const siginfo_t &signal) {
        const int number = signal.si_signo;
        problem = number == SIGALRM ? fmt::format("the program timed out after {} s", options.timeout)
                                    : "the program was interrupted";
        kill(hasLimit ? -child.id() : child.id(), number == SIGALRM ? SIGKILL : number);
    });
    (void)std::signal(SIGALRM, SIG_IGN); // the timer may still run

    if (problem.empty() && WIFSIGNALED(status))
        problem = fmt::format("the program died of signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
    if (problem.empty() && WEXITSTATUS(status) != 0)
        problem = fmt::format("the program exited with status {}", WEXITSTATUS(status));
    return problem.empty() ? problem : "it is cut off: " + problem;
}

// The distinct lines of a file that the library may have left, which is then deleted.
std::vector<std::string> takeLines(const Path &path) {
    const std::string text = isPresent(path) ? readFile(path) : "";
    fs::remove(path);
    std::vector<std::string> lines;
    std::set<std::string_view> known = {""};
    for (const std::string_view line : split(text, '\n'))
        if (known.insert(line).second)
            lines.emplace_back(line);
    return lines;
}

std::string neverRan(const std::string &kernel, std::vector<std::string> seen) {
    constexpr size_t mostNamed = 20;
    if (seen.size() > mostNamed) {
        seen.resize(mostNamed);
        seen.emplace_back("and others");
    }
    return fmt::format("kernel {} never ran; the program launched {}", kernel,
                       seen.empty() ? "no kernel" : join(seen, ", "));
}

} // namespace

int snapshotCommand(const SnapshotOptions &options) try {
    const Path directory = options.output;
    (void)parseSignature(options.types); // so that a mistake is found before the program runs
    prepare(directory, options.kernel);
    SnapshotIndex index{.kernel = options.kernel, .problem = runProgram(options)};

    const std::vector<std::string> seen = takeLines(directory / snapshot::seenFile);
    if (const auto problems = takeLines(directory / snapshot::problemFile); !problems.empty())
        index.problem = problems.front();
    try {
        for (Path folder; isPresent(folder = directory / snapshot::launchFolder(index.launches)); ++index.launches) {
            if (!isPresent(folder / snapshot::rawFile))
                fail(ErrorCode::InvalidValue, "it is cut off: the program ended while launch {} was being saved",
                     index.launches);
            finishLaunch(folder, options.types);
        }
    } catch (const Error &error) {
        if (index.problem.empty())
            index.problem = error.what();
    }
    if (index.problem.empty() && index.launches == 0)
        index.problem = neverRan(options.kernel, seen);
    writeIndex(directory, index);
    if (!index.problem.empty())
        fail(ErrorCode::InvalidValue, "{} is not a whole snapshot: {}", directory.native(), index.problem);
    fmt::print(stderr, "Saved {} launch{} of {} in {}\n", index.launches, index.launches == 1 ? "" : "es",
               printable(options.kernel), printable(directory.native()));
    return 0;
} catch (const std::exception &problem) {
    fmt::print(stderr, "microcuda: {}\n", printable(problem.what()));
    return snapshotErrorStatus;
}

} // namespace microcuda::cli

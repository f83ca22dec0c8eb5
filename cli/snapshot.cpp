// microcuda snapshot: runs the program while the library saves bytes, then gives those bytes their types.
#include "cli/commands.h"
#include "cli/npy.h"
#include "cli/signature.h"
#include "cli/snapshot_format.h"
#include "libcuda/snapshot/staging.h"
#include "support/cxx_name.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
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
    sigset_t awaited, before;
    sigemptyset(&awaited);
    for (const int number : {SIGCHLD, SIGALRM, SIGINT, SIGTERM, SIGHUP})
        sigaddset(&awaited, number);
    (void)std::signal(SIGCHLD, SIG_DFL); // if our parent ignored it, there would be no status to wait for
    sigprocmask(SIG_BLOCK, &awaited, &before);

    // A group of its own lets a timeout end the program's children too, but takes the terminal's input from it.
    const bool hasLimit = options.timeout > 0;
    const pid_t child = fork();
    if (child < 0)
        failSystemCall("start", options.run.command.front());
    if (hasLimit)
        setpgid(child, child); // in both processes, as either may come first
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &before, nullptr);
        becomeProgram(options);
    }

    const auto microseconds = static_cast<long>(options.timeout * 1e6);
    itimerval limit{.it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
    setitimer(ITIMER_REAL, &limit, nullptr);
    std::string problem;
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        const int number = sigwaitinfo(&awaited, nullptr);
        if (number < 0 || number == SIGCHLD)
            continue;
        problem = number == SIGALRM ? fmt::format("the program timed out after {} s", options.timeout)
                                    : "the program was interrupted";
        kill(hasLimit ? -child : child, number == SIGALRM ? SIGKILL : number);
    }
    (void)std::signal(SIGALRM, SIG_IGN); // the timer may still run
    sigprocmask(SIG_SETMASK, &before, nullptr);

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

// Types that the user gave must fit. Those of the symbol are dropped where they do not.
std::vector<ParameterType> typesOf(const RawLaunch &raw, const std::string &given) {
    const CxxName kernel(raw.launch.kernel);
    std::vector<ParameterType> types = parseSignature(given.empty() ? kernel.parameters : given);
    if (types.size() != raw.arguments.size()) {
        if (!given.empty())
            fail(ErrorCode::InvalidValue, "--args names {}, but {} has {}", counted(types.size(), "type"), kernel.name,
                 counted(raw.arguments.size(), "parameter"));
        types.assign(raw.arguments.size(), {});
    }
    for (size_t index = 0; index < types.size(); ++index) {
        const size_t size = raw.arguments[index].bytes.size();
        if (types[index].fields.empty() || types[index].size == size)
            continue;
        if (!given.empty())
            fail(ErrorCode::InvalidValue, "--args: '{}' has {}, but argument {} of {} has {}", types[index].text,
                 counted(types[index].size, "byte"), index, kernel.name, size);
        types[index] = {};
    }
    return types;
}

// The array that a file is labelled as: of the values' type if they agree on one that fills it, or else of bytes.
Array labelOf(const std::vector<SavedValue> &values, const std::string &file) {
    const SavedValue &first = *std::ranges::find(values, file, &SavedValue::file);
    const ElementType *type = findElementType(first.type);
    if (!type || first.fileBytes % type->size != 0 || std::ranges::any_of(values, [&](const SavedValue &value) {
            return value.file == file && (value.type != first.type || value.offset % type->size != 0);
        }))
        type = findElementType("u8");
    return {type, {first.fileBytes / type->size}};
}

// Adds an argument's values, and saves its own bytes with the addresses blanked.
void describeArgument(const Path &folder, size_t index, const RawLaunch::Argument &argument, const ParameterType &type,
                      std::vector<SavedValue> &values) {
    std::string bytes(argument.bytes.begin(), argument.bytes.end());
    std::vector<Field> fields = type.fields;
    if (fields.empty() && (argument.pointers.empty() || bytes.size() > sizeof(void *)))
        fields.push_back({.size = bytes.size()});
    // An address is a pointer whatever it was declared as, for its value would differ from run to run.
    for (const RawLaunch::Pointer &pointer : argument.pointers) {
        const auto field = std::ranges::find_if(
            fields, [&](const Field &field) { return field.at == pointer.at && field.size == sizeof(void *); });
        const Field found{.isPointer = true, .at = pointer.at, .size = sizeof(void *)};
        if (field == fields.end())
            fields.push_back(found);
        else if (!field->isPointer)
            *field = found;
    }

    const std::string file = fmt::format("argument-{}.npy", index);
    for (const Field &field : fields) {
        SavedValue &value = values.emplace_back(index, field.at, SavedValue::scalar,
                                                std::string(field.type ? field.type->name : untyped));
        const auto pointer = std::ranges::find(argument.pointers, field.at, &RawLaunch::Pointer::at);
        if (!field.isPointer) {
            value.file = file;
            value.fileBytes = bytes.size();
            value.begin = value.offset = field.at;
            value.end = field.at + field.size;
            continue;
        }
        if (pointer != argument.pointers.end()) {
            value.kind = SavedValue::pointer;
            value.file = snapshot::allocationFile(pointer->allocation);
            value.fileBytes = value.end = pointer->size;
            value.offset = pointer->offset;
        } else {
            const bool isNull = bytes.find_first_not_of('\0', field.at) >= field.at + field.size;
            value.kind = isNull ? SavedValue::null : SavedValue::foreign;
        }
        bytes.replace(field.at, field.size, field.size, '\0');
    }
    if (std::ranges::count(values, file, &SavedValue::file) != 0) {
        Array array = labelOf(values, file);
        array.bytes = bytes;
        writeNpy(folder / file, array);
    }
}

// Pointers into one allocation divide it: each takes what lies before the next, and the lowest also the start.
void divideAllocations(std::vector<SavedValue> &values) {
    for (SavedValue &value : values) {
        for (const SavedValue &other : values) {
            if (value.kind != SavedValue::pointer || other.file != value.file)
                continue;
            if (other.offset < value.offset)
                value.begin = value.offset;
            else if (other.offset > value.offset)
                value.end = std::min(value.end, other.offset);
        }
    }
}

void finishLaunch(const Path &folder, const std::string &givenTypes) {
    RawLaunch raw = readRawLaunch(folder);
    std::vector<SavedValue> &values = raw.launch.values;
    const std::vector<ParameterType> types = typesOf(raw, givenTypes);
    for (size_t index = 0; index < types.size(); ++index)
        describeArgument(folder, index, raw.arguments[index], types[index], values);
    divideAllocations(values);

    for (const SavedValue &value : values) {
        if (value.kind != SavedValue::pointer)
            continue;
        const Path path = folder / value.file;
        const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
        if (!file)
            failSystemCall("write", path);
        file.write(npyHeader(labelOf(values, value.file)), path); // one dimension always takes snapshot::headerBytes
    }
    writeLaunch(folder, raw.launch);
    fs::remove(folder / snapshot::rawFile);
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

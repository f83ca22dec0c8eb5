#include "cli/check.h"

#include "cli/child.h"
#include "pack/check_report.h"
#include "support/error.h"
#include "support/settings.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <set>

namespace microcuda::cli {

std::optional<int> forkUnderChecker(const std::string &report) {
    if (setting("PACK") || std::getenv("D4R_MICROCUDA_PACK"))
        fail(ErrorCode::NotSupported,
             "a sealed pack cannot be checked, since checks are compiled in; run without the pack, or without --check");
    if (setting("BACKEND") == "nvidia")
        fail(ErrorCode::NotSupported,
             "kernels on the NVIDIA back end cannot be checked; run with --backend cpu, or without --check");
    if (!report.empty())
        check::writeReport(report, {}); // a bad path should not cost a whole run
    std::string folder = std::filesystem::absolute(std::filesystem::temp_directory_path()) / "microcuda-check-XXXXXX";
    if (!mkdtemp(folder.data()))
        failSystemCall("create", folder);
    setenv("MICROCUDA_CHECK", "1", 1);
    setenv(fmt::format("MICROCUDA_{}", check::reportFolderSetting).c_str(), folder.c_str(), 1);

    const Child child("the program", {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2});
    if (child.id() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return std::nullopt;
    }
    const int ending = child.wait([&](const siginfo_t &signal) {
        if (signal.si_code <= 0) // from another process; the terminal's reach the child by themselves
            kill(child.id(), signal.si_signo);
    });
    constexpr int signalledStatus = 128; // as shells have it
    const int status = WIFSIGNALED(ending) ? signalledStatus + WTERMSIG(ending) : WEXITSTATUS(ending);

    check::Report all;
    // Their names sort by when the process started.
    for (const Path &path : std::set<Path>(std::filesystem::directory_iterator(folder), {}))
        if (path.extension() == ".json")
            check::appendReport(all, path);
    std::filesystem::remove_all(folder);
    if (!report.empty())
        check::writeReport(report, all);
    return all.findings.empty() ? status : check::foundStatus;
}

} // namespace microcuda::cli

#include "cli/check.h"

#include "pack/check_report.h"
#include "support/error.h"
#include "support/settings.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <set>

namespace microcuda::cli {
namespace {

// Waits for the child, passing on the signals that other processes send us. The terminal's reach it by themselves.
int superviseChild(pid_t child, const sigset_t &signals) {
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0)
        if (siginfo_t signal; sigwaitinfo(&signals, &signal) > 0 && signal.si_signo != SIGCHLD && signal.si_code <= 0)
            kill(child, signal.si_signo);
    constexpr int signalledStatus = 128; // as shells have it
    return WIFSIGNALED(status) ? signalledStatus + WTERMSIG(status) : WEXITSTATUS(status);
}

} // namespace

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

    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
        sigaddset(&signals, signal);
    (void)std::signal(SIGCHLD, SIG_DFL); // if it is ignored, the status is lost
    sigprocmask(SIG_BLOCK, &signals, &before);
    const pid_t child = fork();
    if (child < 0)
        failSystemCall("start", "the program");
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &before, nullptr);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return std::nullopt;
    }

    const int status = superviseChild(child, signals);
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

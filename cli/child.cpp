#include "cli/child.h"

#include "support/files.h"

#include <sys/wait.h>
#include <unistd.h>

namespace microcuda::cli {

Child::Child(std::string_view name, std::initializer_list<int> signals) {
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (const int number : signals)
        sigaddset(&awaited, number);
    (void)std::signal(SIGCHLD, SIG_DFL); // if our parent ignored it, there would be no status to wait for
    sigprocmask(SIG_BLOCK, &awaited, &before);
    pid = fork();
    if (pid < 0)
        failSystemCall("start", name);
    if (pid == 0)
        sigprocmask(SIG_SETMASK, &before, nullptr);
}

Child::~Child() { sigprocmask(SIG_SETMASK, &before, nullptr); }

int Child::wait(const std::function<void(const siginfo_t &)> &onSignal) const {
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0)
        if (siginfo_t signal; sigwaitinfo(&awaited, &signal) > 0 && signal.si_signo != SIGCHLD)
            onSignal(signal);
    return status;
}

} // namespace microcuda::cli

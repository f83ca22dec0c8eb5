#include "libcuda/cpu/host_threads.h"

#include "libcuda/cpu/machine.h"
#include "support/error.h"
#include "support/log.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

namespace microcuda::cpu {
namespace {

using namespace std::chrono_literals;

thread_local bool runsHostFunctions = false;

class HostCommand final : public Command {
public:
    explicit HostCommand(std::function<void()> call) : call(std::move(call)) { (void)pool(); }

private:
    // Grows whenever every thread is busy. Threads stay, asleep.
    struct Pool {
        Pool() { grow(); }

        void grow() {
            startThread("microcuda-host", [this] { serve(); });
            ++idle;
        }

        [[noreturn]] void serve() {
            runsHostFunctions = true;
            while (true) {
                std::unique_lock guard(mutex);
                arrived.wait(guard, [&] { return !queue.empty(); });
                const std::shared_ptr<HostCommand> command = std::move(queue.front());
                queue.pop_front();
                --idle;
                guard.unlock();
                std::exchange(command->call, nullptr)();
                ++idle; // before finish(), which may queue the stream's next host function
                command->finish();
            }
        }

        std::mutex mutex;
        std::condition_variable arrived;
        std::deque<std::shared_ptr<HostCommand>> queue;
        std::atomic<size_t> idle = 0;
    };

    static Pool &pool() {
        static Pool &pool = *new Pool;
        return pool;
    }

    bool start() noexcept override {
        Pool &threads = pool();
        const std::scoped_lock guard(threads.mutex);
        threads.queue.push_back(std::static_pointer_cast<HostCommand>(shared_from_this()));
        try {
            if (threads.queue.size() > threads.idle)
                threads.grow();
        } catch (const Error &error) {
            log(LogLevel::Error, error.what()); // the call waits for a thread that exists
        }
        threads.arrived.notify_one();
        return false;
    }

    std::function<void()> call;
};

class PollingCommand final : public Command {
public:
    explicit PollingCommand(std::function<bool()> poll) : poll(std::move(poll)) { (void)poller(); }

private:
    struct Poller {
        Poller() {
            startThread("microcuda-poll", [this] { serve(); });
        }

        [[noreturn]] void serve() {
            constexpr auto shortestNap = 10us;
            constexpr auto longestNap = 500us;
            std::vector<std::shared_ptr<PollingCommand>> waiting;
            for (auto nap = shortestNap;; nap = std::min(nap + shortestNap, longestNap)) {
                std::unique_lock guard(mutex);
                const auto hasArrivals = [&] { return !arrivals.empty(); };
                if (waiting.empty())
                    arrived.wait(guard, hasArrivals);
                else
                    arrived.wait_for(guard, nap, hasArrivals);
                if (hasArrivals())
                    nap = {};
                std::ranges::move(arrivals, std::back_inserter(waiting));
                arrivals.clear();
                guard.unlock();

                std::erase_if(waiting, [](const auto &command) {
                    if (!command->isSatisfied())
                        return false;
                    command->finish();
                    return true;
                });
            }
        }

        std::mutex mutex;
        std::condition_variable arrived;
        std::vector<std::shared_ptr<PollingCommand>> arrivals;
    };

    static Poller &poller() {
        static Poller &poller = *new Poller;
        return poller;
    }

    bool isSatisfied() {
        if (!poll())
            return false;
        poll = nullptr;
        return true;
    }

    bool start() noexcept override {
        if (isSatisfied())
            return true;
        const std::scoped_lock guard(poller().mutex);
        poller().arrivals.push_back(std::static_pointer_cast<PollingCommand>(shared_from_this()));
        poller().arrived.notify_one();
        return false;
    }

    std::function<bool()> poll;
};

} // namespace

CommandPtr hostCommand(std::function<void()> call) { return std::make_shared<HostCommand>(std::move(call)); }

CommandPtr pollingCommand(std::function<bool()> poll) { return std::make_shared<PollingCommand>(std::move(poll)); }

bool isHostFunctionThread() { return runsHostFunctions; }

} // namespace microcuda::cpu

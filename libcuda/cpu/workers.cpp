// Waking a thread costs more than a small launch, so workers spin briefly before they sleep, and a thread that
// synchronises does the work itself.
//
// That thread needs a core. For N cores there are therefore N - 1 regular workers, and one stand-in that works only
// while no application thread does. Nobody wakes the stand-in for each launch: while the device is in use, it looks
// at the queue between naps.
#include "libcuda/cpu/workers.h"

#include "libcuda/cpu/machine.h"

#include <algorithm>
#include <mutex>
#include <utility>

namespace microcuda::cpu {
namespace {

using JobPtr = std::shared_ptr<Job>;

// In nanoseconds.
constexpr uint64_t workerSpin = 100'000;
constexpr uint64_t waiterSpin = 100'000;
constexpr uint64_t helperSpin = 2'000'000; // having worked on the lane, a waiter expects more from it
constexpr long standInNap = 500'000;
// The thread that makes a job ready often runs it next, or queues more. A worker at its heels would slow both.
constexpr uint64_t headStart = 12'000;
constexpr uint64_t briefJob = 25'000; // sharing less work than this among 16 cores was slower than not sharing it
constexpr uint64_t contentionPerThread = 100; // what each may add to the time of a range, by taking its cache lines

constexpr unsigned napsBeforeSleep = 20;
constexpr unsigned pollsBetweenYields = 64;

// A thread that will look at the queue next wakes nobody for the jobs that it makes ready.
thread_local bool isFinishingJob = false;

// Spins until `isReady` or for `limit` nanoseconds, pausing `pauses` times between looks.
template <class Predicate>
bool spinUntil(const Predicate &isReady, uint64_t limit, unsigned pauses = 1) {
    uint64_t begun = 0;
    for (unsigned looks = 1; !isReady(); ++looks) {
        for (unsigned pause = 0; pause < pauses; ++pause)
            relax();
        if (looks * pauses < 128)
            continue;
        looks = 0;
        const uint64_t now = nanoseconds();
        begun = begun != 0 ? begun : now;
        if (now - begun > limit)
            return false;
        if (now - begun > limit / 8)
            sched_yield();
    }
    return true;
}

} // namespace

class Workers {
public:
    static Workers &get() {
        static Workers &workers = *new Workers; // never destroyed: its threads outlive main()
        return workers;
    }

    void ensureStarted() {
        if (started.load(std::memory_order_acquire) == threadCount())
            return;
        const std::scoped_lock guard(starting);
        for (unsigned index = started; index < threadCount(); started = ++index)
            startThread("microcuda-work", [this, index] { index == 0 ? standIn() : regular(index); });
    }

    void post(JobPtr job) {
        job->opensAt = nanoseconds() + headStart;
        {
            const std::scoped_lock guard(lock);
            insert(std::move(job), /*last=*/false);
        }
        if (!isFinishingJob)
            summon(1);
    }

    void waitFor(Command &command) {
        if (hasStackForKernels()) {
            helpers.fetch_add(1);
            help(command);
            helpers.fetch_sub(1);
        }
        if (queued.load() != 0)
            summon(1);
        if (command.isDone())
            return;
        rouseStandIn();
        command.sleepUntilDone();
    }

private:
    static constexpr const void *anyLane = nullptr;
    static constexpr uint64_t never = UINT64_MAX;

    static bool hasCome(uint64_t time) { return time == 0 || (time != never && nanoseconds() >= time); }
    bool hasOpenJob() const { return hasCome(opensAt.load(std::memory_order_relaxed)); }

    // Both need the lock.
    void insert(JobPtr job, bool last) {
        const auto place =
            last ? queue.end()
                 : std::ranges::find_if(queue, [&](const JobPtr &other) { return other->priority > job->priority; });
        queue.insert(place, std::move(job));
        arrivals.store(arrivals.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
        recount();
    }
    void recount() {
        const auto isUnattended = [](const JobPtr &job) { return job->attendants == 0; };
        unattended.store(std::ranges::any_of(queue, isUnattended), std::memory_order_relaxed);
        uint64_t earliest = never;
        for (const JobPtr &job : queue)
            earliest = std::min(earliest, job->opensAt);
        opensAt.store(earliest, std::memory_order_relaxed);
        queued.store(queue.size());
    }

    JobPtr takeSeat(const void *lane) {
        if (queued.load(std::memory_order_relaxed) == 0)
            return nullptr;
        JobPtr job;
        unsigned seatsLeft = 0;
        {
            const std::scoped_lock guard(lock);
            const auto found = std::ranges::find_if(queue, [&](const JobPtr &job) {
                return (lane == anyLane || job->lane == lane) && (job->attendants == 0 || hasCome(job->opensAt));
            });
            if (found == queue.end())
                return nullptr;
            job = *found;
            const bool staysAlone = job->attendants++ == 0 && job->isBrief && job->freeSeats > 1;
            job->opensAt = staysAlone ? nanoseconds() + briefJob : 0;
            if (--job->freeSeats == 0)
                queue.erase(found);
            recount();
            for (const JobPtr &other : queue)
                seatsLeft += other->opensAt != 0 ? 1 : other->freeSeats; // one can watch it, and call the rest
        }
        if (seatsLeft != 0)
            summon(seatsLeft);
        return job;
    }

    void returnSeat(const JobPtr &job, bool last) {
        const std::scoped_lock guard(lock);
        ++job->freeSeats;
        --job->attendants;
        std::erase(queue, job);
        insert(job, last);
    }

    void abandonSeat(Job &job) {
        const std::scoped_lock guard(lock);
        --job.attendants;
        recount();
    }

    // Works on `job` until it has no more, `shouldLeave` holds, or another job has nobody. Returns the last slice.
    template <class Predicate>
    Job::Slice attend(const JobPtr &job, const Predicate &shouldLeave) {
        for (unsigned polls = 0;;) {
            const Job::Slice slice = job->work();
            if (slice == Job::Slice::Last)
                retire(job);
            else if (slice == Job::Slice::Exhausted)
                abandonSeat(*job);
            if (slice == Job::Slice::Last || slice == Job::Slice::Exhausted)
                return slice;
            const bool isPolling = slice == Job::Slice::Polling;
            if (unattended.load(std::memory_order_relaxed) || shouldLeave()) {
                returnSeat(job, isPolling);
                return slice;
            }
            if (isPolling && ++polls % pollsBetweenYields == 0)
                sched_yield();
        }
    }

    void retire(const JobPtr &job) {
        if (job->seats > 1 && queued.load(std::memory_order_relaxed) != 0) {
            const std::scoped_lock guard(lock);
            std::erase(queue, job);
            recount();
        }
        isFinishingJob = true;
        job->finish();
        isFinishingJob = false;
    }

    void summon(unsigned wanted) {
        const unsigned awake = spinning.load();
        if (wanted > awake && sleeping.load() != 0) {
            bell.fetch_add(1);
            wake(bell, static_cast<int>(wanted - awake));
        }
        if (standInSleeps.load())
            rouseStandIn();
    }

    void rouseStandIn() {
        standInSleeps.store(false);
        standInBell.fetch_add(1);
        wake(standInBell);
    }

    [[noreturn]] void regular(unsigned index) {
        while (true) {
            while (const JobPtr job = takeSeat(anyLane))
                attend(job, [] { return false; });

            // Later workers look less often, so that a run of small jobs goes to the first and the rest fall asleep.
            spinning.fetch_add(1);
            const bool found =
                spinUntil([&] { return hasOpenJob(); }, workerSpin, std::min(1 + (4 * (index - 1)), 64U));
            const uint32_t seen = bell.load();
            if (!found)
                sleeping.fetch_add(1);
            spinning.fetch_sub(1);
            if (found)
                continue;
            if (queued.load() == 0)
                sleepWhile(bell, seen);
            sleeping.fetch_sub(1);
        }
    }

    [[noreturn]] void standIn() {
        const auto isDisplaced = [&] { return helpers.load() != 0; };
        const auto hasWork = [&] { return queued.load() != 0 && !isDisplaced(); };
        for (unsigned idleNaps = 0;;) {
            const uint32_t seen = standInBell.load();
            const uint64_t arrivalsBefore = arrivals.load(std::memory_order_relaxed);
            if (hasWork()) {
                if (const JobPtr job = takeSeat(anyLane))
                    attend(job, isDisplaced);
                spinUntil([&] { return hasOpenJob() || isDisplaced(); }, workerSpin);
                if (isDisplaced() && queued.load() != 0)
                    summon(1);
            } else if (idleNaps < napsBeforeSleep) {
                sleepWhile(standInBell, seen, standInNap);
                idleNaps = arrivals.load(std::memory_order_relaxed) == arrivalsBefore ? idleNaps + 1 : 0;
            } else {
                standInSleeps.store(true);
                if (!hasWork())
                    sleepWhile(standInBell, seen);
                idleNaps = 0;
            }
        }
    }

    // Other lanes' work could keep the caller long after its own is done, so it takes that only when its own polls.
    void help(Command &command) {
        const auto isDone = [&] { return command.isDone(); };
        uint64_t patience = waiterSpin;
        const void *lane = command.lane;
        while (!isDone()) {
            const uint64_t arrivalsBefore = arrivals.load(std::memory_order_relaxed);
            if (const JobPtr job = takeSeat(std::exchange(lane, command.lane))) {
                if (attend(job, isDone) == Job::Slice::Polling)
                    lane = anyLane;
                patience = helperSpin;
            } else if (!spinUntil([&] { return isDone() || arrivals.load() != arrivalsBefore; }, patience)) {
                return;
            }
        }
    }

    SpinLock lock;
    std::vector<JobPtr> queue;             // jobs with free seats
    std::atomic<size_t> queued = 0;        // queue.size()
    std::atomic<uint64_t> opensAt = never; // the earliest of theirs
    std::atomic<uint64_t> arrivals = 0;    // insertions ever
    std::atomic<bool> unattended = false;  // whether a queued job has no thread at all

    alignas(64) std::atomic<unsigned> spinning = 0;
    std::atomic<unsigned> sleeping = 0;
    std::atomic<bool> standInSleeps = false;
    std::atomic<uint32_t> bell = 0;
    std::atomic<uint32_t> standInBell = 0;

    alignas(64) std::atomic<unsigned> helpers = 0; // application threads in help()
    std::atomic<unsigned> started = 0;
    std::mutex starting;
};

Job::Job(uint64_t usefulThreads, bool isBrief)
    : isBrief(isBrief), seats(std::min<uint64_t>(usefulThreads, threadCount())), freeSeats(seats) {
    Workers::get().ensureStarted();
}

bool Job::start() noexcept {
    Workers::get().post(std::static_pointer_cast<Job>(shared_from_this()));
    return false;
}

Job::Slice RangeJob::work() noexcept {
    const uint64_t shares = uint64_t{4} * threadCount();
    uint64_t first = next.load(std::memory_order_relaxed);
    uint64_t end = 0;
    do {
        if (first == count)
            return Slice::Exhausted;
        // Hand-outs are much of a brief job's cost, so its ranges double while it seems to be one.
        const bool grows = isBrief && busyNanoseconds.load(std::memory_order_relaxed) < briefJob / 2 &&
                           count - first == unfinished.load(std::memory_order_relaxed);
        end = std::min(count, first + std::max<uint64_t>({(count - first) / shares, grows ? first : 0, 1}));
        if (end - first > row && end != count)
            end -= end % row;
    } while (!next.compare_exchange_weak(first, end, std::memory_order_relaxed));

    const uint64_t begun = wasBrief ? nanoseconds() : 0;
    run(first, end);
    if (wasBrief) {
        // Were contention counted as work, a brief kernel that was shared once would never seem brief again.
        const uint64_t taken = nanoseconds() - begun;
        const uint64_t contention = isBrief ? 0 : contentionPerThread * (threadCount() - 1);
        busyNanoseconds.fetch_add(taken - std::min(taken, contention), std::memory_order_relaxed);
    }
    if (unfinished.fetch_sub(end - first, std::memory_order_acq_rel) != end - first)
        return Slice::More;
    if (const bool brief = busyNanoseconds.load(std::memory_order_relaxed) < briefJob; wasBrief && brief != isBrief)
        wasBrief->store(brief, std::memory_order_relaxed);
    conclude();
    return Slice::Last;
}

void waitFor(const CommandPtr &command) {
    if (!isDone(command))
        Workers::get().waitFor(*command);
}

} // namespace microcuda::cpu

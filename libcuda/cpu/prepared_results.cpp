#include "libcuda/cpu/prepared_results.h"

#include <vector>

namespace microcuda::cpu {
namespace {

struct Kept {
    std::mutex mutex;
    std::vector<std::shared_ptr<PreparedResult>> results; // about one for each layer of a network
};

Kept &kept() {
    static Kept &instance = *new Kept;
    return instance;
}

// Launches that are running keep their results alive.
template <class Predicate>
void forget(Predicate isStale) {
    const std::scoped_lock guard(kept().mutex);
    std::erase_if(kept().results, [&](const auto &result) { return isStale(result->key); });
    anyPreparedResults = !kept().results.empty();
}

} // namespace

std::shared_ptr<PreparedResult> preparedResult(const PreparedKey &key) {
    if (key.allocation == 0)
        return std::make_shared<PreparedResult>(key);
    const std::scoped_lock guard(kept().mutex);
    for (const auto &result : kept().results)
        if (result->key == key)
            return result;
    anyPreparedResults = true;
    return kept().results.emplace_back(std::make_shared<PreparedResult>(key));
}

void forgetPreparedBy(const void *maker) {
    forget([&](const PreparedKey &key) { return key.maker == maker; });
}

void forgetPreparedOverlapping(uintptr_t start, uint64_t bytes) {
    forget([&](const PreparedKey &key) { return key.start < start + bytes && start < key.start + key.bytes; });
}

} // namespace microcuda::cpu

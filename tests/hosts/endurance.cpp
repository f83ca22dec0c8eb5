// host-endurance LAUNCHES LOADS FILE...: does that much work after a warm-up, and prints how the process grew.
// The files hold the kernels of kernels.ptx, and are loaded in turn.
#include "tests/hosts/client.h"

#include <malloc.h>

#include <filesystem>
#include <fstream>
#include <span>

namespace {

struct Use {
    long heapBytes, mappedBytes, mappings, descriptors;
};

Use currentUse() {
    Use use{.descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {})};
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line); ++use.mappings) {
        size_t dash = 0;
        const uint64_t start = std::stoull(line, &dash, 16);
        if (!line.ends_with("[heap]"))
            use.mappedBytes += std::stoull(line.substr(dash + 1), nullptr, 16) - start;
    }
    use.heapBytes = mallinfo2().uordblks;
    return use;
}

void work(long launches, long loads, std::span<char *> files, CUdeviceptr word) {
    const unsigned before = readWord(word);
    for (long index = 0; index < loads; ++index) {
        const Kernels kernels(files[index % files.size()]);
        for (long launch = 0; launch < launches / loads; ++launch)
            kernels.launch("add", word, 1);
        ok(cuModuleUnload(kernels.module));
    }
    expect(readWord(word) - before == launches / loads * loads);
}

} // namespace

int main(int count, char **arguments) {
    expect(count > 3);
    const std::span files(arguments + 3, arguments + count);
    mallopt(M_ARENA_MAX, 1); // or each thread would map an arena whenever it first happened to allocate
    enterPrimaryContext();
    const CUdeviceptr word = newWord();
    work(20000, 2 * files.size(), files, word);

    const Use before = currentUse();
    work(std::stol(arguments[1]), std::stol(arguments[2]), files, word);
    const Use after = currentUse();
    std::printf("%ld %ld %ld %ld\n", after.heapBytes - before.heapBytes, after.mappedBytes - before.mappedBytes,
                after.mappings - before.mappings, after.descriptors - before.descriptors);
}

// What the fuzzers share. Each defines fuzz(), which may refuse its input only by throwing Error.
#pragma once

#include "support/error.h"
#include "support/scratch_folder.h"
#include "support/text.h"

#include <cstdio>
#include <cstdlib>
#include <span>

namespace microcuda {

void fuzz(std::string_view input);

inline void require(bool holds, std::string_view claim) {
    if (holds)
        return;
    fmt::print(stderr, "false: {}\n", claim);
    std::abort();
}

// Lets a fuzzer go on to another reader after one has refused.
template <class Read>
void attempt(Read read) try {
    read();
} catch (const Error &refusal) {
    require(*refusal.what(), "a refusal names its cause");
}

// For readers of folders. The input is the contents of the files `names`, separated by form feeds.
struct Folder : ScratchFolder {
    Folder(std::string_view input, std::span<const std::string> names) {
        const auto files = split(input, '\f', names.size());
        for (size_t index = 0; index < files.size(); ++index) {
            makeDirectories((path / names[index]).parent_path());
            replaceFile(path / names[index], files[index]);
        }
    }
};

} // namespace microcuda

// NOLINTNEXTLINE(misc-definitions-in-headers): each fuzzer is one source file
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    microcuda::attempt([&] { microcuda::fuzz({data, size}); });
    return 0;
}

// Snapshots and .npy files. The input is two snapshots of one launch, which are compared.
#include "cli/commands.h"
#include "cli/npy.h"
#include "cli/snapshot_format.h"
#include "tests/fuzz/fuzz.h"

void microcuda::fuzz(std::string_view input) {
    std::vector<std::string> names;
    for (const char *side : {"a", "b"})
        for (const char *name : {"index.json", "launch-0/launch.json", "launch-0/allocation-0.npy",
                                 "launch-0/argument-1.npy", "launch-0/argument-2.npy"})
            names.push_back(Path(side) / name);
    names.emplace_back("a/launch-0/launch.raw");
    const Folder folder(input, names);

    attempt([&] { cli::readRawLaunch(folder.path / "a/launch-0"); });
    attempt([&] { cli::readNpy(folder.path / "a/launch-0/allocation-0.npy"); });
    cli::compareCommand(
        {.reference = folder.path / "a", .candidate = folder.path / "b", .json = input.size() % 2 == 0});
}

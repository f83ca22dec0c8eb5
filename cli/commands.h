// The subcommands. Each has a file of its own and gives the exit status; main.cpp parses their options.
#pragma once

#include <string>
#include <vector>

namespace microcuda::cli {

struct PackBuildOptions {
    std::vector<std::string> inputs, targets, overrides, switches, aliases, blocks;
    std::string output, profile, libdevice, ptxDirectory;
    unsigned jobs = 0;
    bool onlyLaunched = false;
    bool quiet = false;
};
int packBuildCommand(const PackBuildOptions &options);

struct PackInspectOptions {
    std::string directory;
    bool json = false;
};
int packInspectCommand(const PackInspectOptions &options);

struct PackVerifyOptions {
    std::string directory, publicKey;
};
int packVerifyCommand(const PackVerifyOptions &options);

struct PackKeygenOptions {
    std::string secretKey = "microcuda.key", publicKey;
    bool encrypt = false;
};
int packKeygenCommand(const PackKeygenOptions &options);

struct PackSignOptions {
    std::string directory, secretKey;
};
int packSignCommand(const PackSignOptions &options);

struct RunOptions {
    std::string pack, record, backend, report;
    bool check = false;
    std::vector<std::string> command;
};
int runCommand(const RunOptions &options);

struct LaunchOptions {
    std::string file, kernel, grid = "1,1,1", block = "1,1,1", outputParameter, report;
    std::vector<std::string> parameters, saves;
    long outputCount = -1; // all
    unsigned sharedBytes = 0, repeat = 10;
    bool time = false;
    bool check = false;
};
int launchCommand(const LaunchOptions &options);

struct SnapshotOptions {
    std::string kernel, output, types;
    double timeout = 0; // in seconds; 0 for none
    RunOptions run;
};
int snapshotCommand(const SnapshotOptions &options);

struct CompareOptions {
    std::string reference, candidate;
    double absolute = 0, relative = 0;
    bool equalNan = false, json = false;
};
int compareCommand(const CompareOptions &options);

struct InfoOptions {};
int infoCommand(const InfoOptions &options);

} // namespace microcuda::cli

// Control groups' limits, read from made-up copies of /proc/self/cgroup and /sys/fs/cgroup.
#include "support/resources.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <map>

namespace microcuda {
namespace {

constexpr uint64_t unlimited = UINT64_MAX;

using CoresAndBytes = std::pair<uint64_t, uint64_t>;

CoresAndBytes limitsOf(std::string_view membership, const std::map<Path, std::string> &files) {
    std::string name = testing::TempDir() + "groups-XXXXXX";
    const Path root = mkdtemp(name.data());
    replaceFile(root / "membership", membership);
    for (const auto &[file, text] : files) {
        makeDirectories((root / file).parent_path());
        replaceFile(root / file, text + "\n");
    }
    const GroupLimits limits = groupLimits(root / "membership", root);
    std::filesystem::remove_all(root);
    return {limits.cores, limits.memoryBytes};
}

TEST(GroupLimits, NoneWhereNoneIsSet) {
    const CoresAndBytes none(unlimited, unlimited);
    EXPECT_EQ(limitsOf("", {}), none);
    EXPECT_EQ(limitsOf("0::/\n", {{"cpu.max", "max 100000"}, {"memory.max", "max"}}), none);
    EXPECT_EQ(limitsOf("1:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}), none);
    EXPECT_EQ(limitsOf("nonsense\n0::/\n", {{"cpu.max", "5 0"}, {"memory.max", ""}}), none);
}

TEST(GroupLimits, AQuotaIsRoundedUp) {
    EXPECT_EQ(limitsOf("0::/\n", {{"cpu.max", "10000 100000"}}).first, 1);
    EXPECT_EQ(limitsOf("0::/\n", {{"cpu.max", "200000 100000"}}).first, 2);
    EXPECT_EQ(limitsOf("0::/\n", {{"cpu.max", "125000 50000"}}).first, 3);
}

TEST(GroupLimits, TheTightestAncestorRules) {
    EXPECT_EQ(limitsOf("0::/job:7/step\n", {{"job:7/cpu.max", "400000 100000"},
                                            {"job:7/memory.max", "9000"},
                                            {"job:7/step/cpu.max", "800000 100000"},
                                            {"job:7/step/memory.max", "5000"},
                                            {"other/cpu.max", "100000 100000"}}),
              CoresAndBytes(4, 5000));
}

TEST(GroupLimits, VersionOneHasAGroupForEachController) {
    EXPECT_EQ(
        limitsOf("3:cpuset:/b\n2:memory:/b\n1:cpu,cpuacct:/a\n0::/\n", {{"cpu/a/cpu.cfs_quota_us", "300000"},
                                                                        {"cpu/a/cpu.cfs_period_us", "100000"},
                                                                        {"memory/a/memory.limit_in_bytes", "1"},
                                                                        {"memory/b/memory.limit_in_bytes", "7000"}}),
        CoresAndBytes(3, 7000));
}

TEST(GroupLimits, AContainerHasItsOwnGroupAtTheRoot) {
    EXPECT_EQ(
        limitsOf("1:cpu:/docker/0123\n", {{"cpu/cpu.cfs_quota_us", "150000"}, {"cpu/cpu.cfs_period_us", "100000"}}),
        CoresAndBytes(2, unlimited));
}

} // namespace
} // namespace microcuda

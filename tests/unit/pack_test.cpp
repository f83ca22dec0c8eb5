// Properties of the pack layer: no change to a pack goes unnoticed, and no damaged image does more than throw.
#include "pack-builder/writer.h"
#include "pack/elf.h"
#include "pack/hashes.h"
#include "pack/signature.h"
#include "pack/verified_pack.h"
#include "support/error.h"

#include <gtest/gtest.h>
#include <sodium.h>
#include <sys/stat.h>

#include <fstream>
#include <random>

namespace microcuda {
namespace {

void overwrite(const Path &path, std::string_view bytes) {
    std::filesystem::remove(path); // ext4 flushes a file that was truncated, which is slow
    std::ofstream(path, std::ios::binary) << bytes;
}

minisign::KeyFiles seededKeys() {
    static randombytes_implementation seeded = randombytes_sysrandom_implementation;
    seeded.buf = [](void *bytes, size_t size) {
        randombytes_buf_deterministic(bytes, size, std::array<unsigned char, randombytes_SEEDBYTES>().data());
    };
    randombytes_set_implementation(&seeded);
    return minisign::generateKeys("");
}

class SignedPack : public testing::Test {
protected:
    void SetUp() override {
        std::string name = testing::TempDir() + "pack-test-XXXXXX";
        ASSERT_TRUE(mkdtemp(name.data()));
        scratch = name;
        directory = scratch / "pack";

        builder::PackWriter writer;
        Manifest manifest = {.switches = {{"A", "1"}}, .images = {{"identity", {"module", "a name.ptx"}}}};
        for (const std::string target : {"x86-64-v2", "aarch64"})
            manifest.code.push_back({"module", target, "recipe",
                                     writer.add("modules", ".co", encodeCodeObject({.sharedObject = target}, 1))});
        manifest.overrides.push_back({"kernel", "x86-64", writer.add("native", ".so", "an override")});
        writer.commit(directory, manifest);

        const minisign::KeyFiles pair = seededKeys();
        keys = {scratch / "public"};
        overwrite(keys.front(), pair.publicKey);
        overwrite(scratch / "secret", pair.secretKey);
        overwrite(directory / signatureFileName,
                  minisign::sign(formatManifest(manifest), minisign::readSecretKey(scratch / "secret", {}), "comment"));

        for (const auto &entry : std::filesystem::recursive_directory_iterator(directory))
            if (entry.is_regular_file())
                files[entry] = readFile(entry);
        ASSERT_EQ(files.size(), 5);
        ASSERT_FALSE(isRefused(keys));
    }

    void TearDown() override { std::filesystem::remove_all(scratch); }

    bool isRefused(std::span<const Path> required) const try {
        VerifiedPack(directory, required).checkAllFiles();
        return false;
    } catch (const Error &problem) {
        return problem.code == ErrorCode::InvalidImage && !std::string_view(problem.what()).contains('\n');
    }

    // Only the signature's own damage needs a key to be noticed. No content means no file.
    bool isRefusedWith(const Path &file, const std::optional<std::string> &content) const {
        content ? overwrite(file, *content) : (void)std::filesystem::remove(file);
        const bool refused = isRefused(keys) && (file.filename() == signatureFileName || isRefused({}));
        overwrite(file, files.at(file));
        return refused;
    }

    Path scratch, directory;
    std::vector<Path> keys;
    std::map<Path, std::string> files;
};

TEST_F(SignedPack, EveryChangedByteIsRefused) {
    for (const auto &[file, bytes] : files) {
        // By minisign's definition, a signature's first line ends in a comment that nothing covers.
        const auto isFreeComment = [&](size_t at) {
            return file.filename() == signatureFileName && at > bytes.find(' ', bytes.find(':')) &&
                   at < bytes.find('\n');
        };
        for (size_t at = 0; at < bytes.size(); ++at) {
            std::string changed = bytes;
            changed[at] ^= static_cast<char>(1 << at % 8);
            EXPECT_TRUE(isFreeComment(at) || isRefusedWith(file, changed)) << file << " at " << at;
        }
    }
}

TEST_F(SignedPack, ASignatureHasOneSpelling) {
    const Path file = directory / signatureFileName;
    const std::string &bytes = files.at(file);
    const size_t slash = bytes.find('/');
    ASSERT_NE(slash, bytes.npos);
    for (const std::string_view other : {"\xAF", "\xFF", "_", "\r/"})
        EXPECT_TRUE(isRefusedWith(file, std::string(bytes).replace(slash, 1, other))) << other;
}

TEST_F(SignedPack, EveryTruncationAndExtensionIsRefused) {
    for (const auto &[file, bytes] : files) {
        for (size_t size = 0; size < bytes.size(); ++size)
            EXPECT_TRUE(isRefusedWith(file, bytes.substr(0, size))) << file << " cut to " << size;
        for (const char extra : {'\0', '\n', 'x'})
            EXPECT_TRUE(isRefusedWith(file, bytes + extra)) << file;
    }
}

TEST_F(SignedPack, EveryMissingOrSwappedFileIsRefused) {
    for (const auto &[file, bytes] : files) {
        EXPECT_TRUE(isRefusedWith(file, std::nullopt)) << file;
        for (const auto &[other, otherBytes] : files)
            EXPECT_EQ(isRefusedWith(file, otherBytes), other != file) << file << " as " << other;
    }
}

TEST_F(SignedPack, AFifoIsRefusedWithoutWaiting) {
    const Path file = files.rbegin()->first;
    std::filesystem::remove(file);
    ASSERT_EQ(mkfifo(file.c_str(), 0600), 0);
    EXPECT_TRUE(isRefused(keys));
}

// Stored packs depend on these. The values are from xxHash's and Python's own implementations.
TEST(Hashes, AreTheDocumentedOnes) {
    EXPECT_EQ(identityOf(""), "99aa06d3014798d86001c324468d497f-0");
    EXPECT_EQ(digest("abc"), "bddd813c634239723171ef3fee98579b94964e3bb1cb3e427262c8c068d52319");
}

TEST(LinkContainer, IsIdentifiedByItsInputs) {
    const std::string_view a = ".version a", b = ".version b";
    const auto link = [](std::vector<std::string_view> inputs) { return makeLinkContainer(inputs); };
    const std::string both = link({a, b});
    std::string storage;
    EXPECT_EQ(imageAt(both.data(), storage), both);
    EXPECT_EQ(linkInputsOf(both), (std::vector{a, b}));
    EXPECT_EQ(identityOf(link({link({a}), b})), identityOf(both));
    EXPECT_NE(identityOf(link({b, a})), identityOf(both));
    EXPECT_EQ(identityOf(link({a})), identityOf(a));
}

TEST(Images, DamageOnlyEverThrowsOurError) {
    const std::string fatbin = readFile(SAMPLE_FATBIN);
    ASSERT_TRUE(extractPtx(fatbin, "sample").at(0).text.contains(".entry render"));
    const std::string cubin = elf::makeCubin({{{".nv_debug_ptx_txt", ".version 8.0"}, {".other", "bytes"}}});

    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): repeatable on purpose
    size_t refusals = 0;
    for (const std::string &image : {fatbin, cubin, makeLinkContainer({{cubin, fatbin}})}) {
        for (int trial = 0; trial < 3000; ++trial) {
            std::string damaged = image;
            // The headers are near the two ends.
            for (int changes = 0; changes < 3; ++changes) {
                const size_t distance = random() % std::min<size_t>(image.size(), 256);
                damaged[random() % 2 ? distance : image.size() - 1 - distance] = static_cast<char>(random());
            }
            try {
                identityOf(imageIn(damaged));
                extractPtx(imageIn(damaged), "damaged");
            } catch (const Error &problem) {
                ASSERT_TRUE(problem.code == ErrorCode::InvalidImage || problem.code == ErrorCode::NoBinaryForGpu);
                ++refusals;
            }
        }
    }
    EXPECT_GT(refusals, 1000);
}

} // namespace
} // namespace microcuda

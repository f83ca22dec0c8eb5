// Whole files, read and written safely. Failures throw Error with the path and the system's reason.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace microcuda {

using Path = std::filesystem::path;

// Owns a file descriptor, which may be the -1 of a failed call.
class Descriptor {
public:
    explicit Descriptor(int number) : number(number) {}
    Descriptor(const Descriptor &) = delete;
    Descriptor &operator=(const Descriptor &) = delete;
    ~Descriptor();

    explicit operator bool() const { return number >= 0; }
    std::string read(uint64_t atMost, const Path &name) const;
    void write(std::string_view bytes, const Path &name) const;

    const int number;
};

// Throws with the reason in errno: "cannot `action` `path`: reason".
[[noreturn]] void failSystemCall(std::string_view action, const Path &path);

constexpr uint64_t maxFileBytes = uint64_t{2} << 30;

// Refuses all but regular files of at most `limit` bytes, so it neither blocks nor exhausts memory.
std::string readFile(const Path &path, uint64_t limit = maxFileBytes);
std::string readFileStart(const Path &path, uint64_t bytes);

enum class Durability : uint8_t { SurvivesKill, SurvivesPowerLoss };

// Readers see the old file or the new one, never a part.
void replaceFile(const Path &path, std::string_view bytes, Durability durability = Durability::SurvivesKill);

void makeDirectories(const Path &path);

// For what gets loaded as code. Throws InvalidValue if the folder is there and another user could change it.
void makePrivateDirectory(const Path &path);

// False only if nothing has that name. A dangling link or an unreadable entry is present.
bool isPresent(const Path &path);

} // namespace microcuda

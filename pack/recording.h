// A recording: a folder of the images that programs loaded and the block shapes that they launched. Any number of
// processes may add to one at once. docs/pack-format.md has the layout.
#pragma once

#include "pack/description.h"
#include "support/files.h"

#include <map>
#include <optional>
#include <set>

namespace microcuda {

// By kernel name.
using BlockShapes = std::map<std::string, std::set<Dim3>>;

struct RecordedImage {
    Path file;
    std::string bytes;
    BlockShapes launches;
};

void startRecording(const Path &directory);
void recordImage(const Path &directory, const std::string &identity, std::string_view image);
void recordLaunch(const Path &directory, const std::string &identity, std::string_view kernel, Dim3 block);

bool isRecording(const Path &directory);

// Sorted by identity. Throws InvalidImage if the recording is damaged.
std::vector<RecordedImage> readRecording(const Path &directory);

// "X", "X,Y" or "X,Y,Z", if a block can have that shape.
std::optional<Dim3> parseBlockShape(std::string_view text);
std::string formatBlockShape(Dim3 block);

} // namespace microcuda

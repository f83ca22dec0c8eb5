// Images: the bytes that a program hands to the driver as a module. This file finds their extent, their identity
// and the PTX in them. Damaged images throw InvalidImage.
#pragma once

#include "pack/ptx_source.h"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace microcuda {

enum class ImageKind : uint8_t {
    Text, // PTX, or so we hope
    Fatbin,
    Cubin, // with or without PTX inside; a link container is one too
    LtoIr,
    LlvmBitcode,
    HostBinary, // an executable, library, object file or archive, which may embed fatbins
};

ImageKind kindOf(std::string_view bytes);

// The image at a bare pointer. A fatbin wrapper gives its fatbin; that of an -rdc program gives a link container,
// which is kept in `storage`.
std::string_view imageAt(const void *pointer, std::string &storage);

// The image at the start of a file or buffer, without any final NUL or padding: what imageAt would give.
std::string_view imageIn(std::string_view bytes);

// "FINGERPRINT-LENGTH" of an image's bytes, or of a link container's inputs' identities. Packs store these, so they
// never change.
std::string identityOf(std::string_view image);

// A self-contained image that stands for the result of linking `inputs`.
std::string makeLinkContainer(std::span<const std::string_view> inputs);

// The inputs of a link container; any other image is its own only input.
std::vector<std::string_view> linkInputsOf(std::string_view image);

// The link container of an -rdc program's fatbins. It leaves out those with no PTX for us, as the device runtime
// library has none, and does not depend on their order. Empty if none is left.
std::string makeRelocatableProgram(std::vector<std::string_view> fatbins);

// Whether a fatbin or cubin has PTX that a device of compute capability 8.9 can use.
bool carriesPtx(std::string_view image);

// The PTX modules to link for `image`. Throws NoBinaryForGpu if it has only machine code.
std::vector<PtxSource> extractPtx(std::string_view image, std::string_view name);

} // namespace microcuda

// Turns the images that a program hands over into loaded modules. In sealed mode their code comes from the pack
// alone; in open mode, from the disk cache or the compiler.
//
// Any thread may call these functions. They throw Error and print nothing: the message is both the JIT error log and
// the one line that the caller owes stderr.
#pragma once

#include "pack/api_profile.h"
#include "pack/loaded_module.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace microcuda::loader {

// `image` is PTX, a fatbin, a fatbin wrapper, a cubin or a Linker's output, and is not needed after the call.
std::shared_ptr<LoadedModule> loadImage(const void *image);
std::shared_ptr<LoadedModule> loadImageFile(const char *path);

// The identity of the image that one of those two loaded, as `microcuda pack inspect` shows it.
const std::string &identityOf(const LoadedModule &module);

// Where one of their kernels is in the description, found in constant time.
std::optional<size_t> indexOfKernel(const LoadedModule &module, std::string_view name);

// The state behind the cuLink calls, for one thread at a time. Inputs are recognised by their content: any image, or
// an object file or archive with embedded fatbins. An input that is refused is not kept.
class Linker {
public:
    void add(std::string_view name, std::string_view bytes);
    void addFile(const char *path);

    // A self-contained image, which is an ELF file.
    std::string complete() const;

private:
    std::vector<std::string> names, images;
};

// The image that one input of a link contributes. Empty for a host binary with none.
std::string linkInputIn(std::string_view bytes);

// These do nothing unless MICROCUDA_RECORD is set, and never throw.
void recordLoad(const std::string &identity, std::string_view image);
void recordLaunch(const std::string &identity, std::string_view kernel, Dim3 block);
void reportIncompleteRecording(const std::exception &problem);

// The configured pack's profile. It is empty in open mode and if the pack is unreadable.
const ApiProfile &apiProfile();

} // namespace microcuda::loader

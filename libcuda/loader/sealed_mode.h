// Sealed mode: code comes from the pack alone.
#pragma once

#include "pack/loaded_module.h"
#include "pack/verified_pack.h"

namespace microcuda::loader {

// Whether a pack or a public key is configured. The settings and the manifest are read once, on first use of
// anything here.
bool isSealed();
bool requiresSignature();

// Null in open mode and if the manifest or its signature is refused.
const Manifest *sealedManifest();

// The pack, with every file checked and its switches compared with ours. Throws the refusal.
const VerifiedPack &sealedPack();

// Throws the refusal, if the pack has no such image. `name` is for that message.
const Manifest::Image &sealedImage(const std::string &identity, std::string_view name);

std::shared_ptr<LoadedModule> sealedModule(const std::string &identity, std::string_view name);

// The file in MICROCUDA_NATIVE_DIR that overrides a kernel, if there is one. Throws if only signed code may run.
std::optional<Path> looseOverride(const std::string &kernel, std::string_view extension);

} // namespace microcuda::loader

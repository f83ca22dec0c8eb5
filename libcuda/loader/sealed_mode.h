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

} // namespace microcuda::loader

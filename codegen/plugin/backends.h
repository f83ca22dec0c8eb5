// The parts of Compiler that need heavy headers, each of which has a file of its own. See compiler.h.
#pragma once

#include "codegen/pipeline.h"

#include <memory>
#include <span>

namespace microcuda::codegen {

std::shared_ptr<void> mapWithOrc(const CompiledKernel &kernel);
std::string linkWithLld(std::span<const CompiledKernel> kernels);
std::string emitWithNvptx(std::string_view ir, std::string_view name, std::string_view libdevice);

} // namespace microcuda::codegen

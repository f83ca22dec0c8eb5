// The stages that work on what one thread does. pipeline.cpp gives their order; each is explained in its own file.
#pragma once

#include "codegen/kernel.h"

namespace microcuda::codegen {

void inlineCalls(Kernel &kernel);
void flattenRecursion(Kernel &kernel);
void bindContext(Kernel &kernel);
void recoverPointers(Kernel &kernel);
void outlineAtomicUpdates(Kernel &kernel);
void adaptArithmetic(Kernel &kernel);
void layOutMemory(Kernel &kernel);
void yieldInPollingLoops(Kernel &kernel);
void prefetchNextBlock(Kernel &kernel);
void normalise(Kernel &kernel);

} // namespace microcuda::codegen

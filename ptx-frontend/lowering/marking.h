// Leaves the marks of check_marks.h while a function is lowered.
#pragma once

#include "ptx-frontend/emitter.h"
#include "ptx-frontend/program.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace llvm {
class MDNode;
} // namespace llvm

namespace microcuda::ptx {

class Marker {
public:
    // Reads the function's .loc directives, which nothing else has a use for.
    explicit Marker(const Function &function);

    // Runs `lower`, which emits the instruction of `op`, and marks what it emitted.
    void markStatement(Emitter &op, llvm::function_ref<void()> lower) const;

    // Gives `address`, an integer or a pointer to the start of `variable`, through a mark.
    static llvm::Value *markVariable(llvm::IRBuilderBase &builder, llvm::Value *address, const Variable &variable);

private:
    struct SourceLine {
        std::pair<uint32_t, uint32_t> from; // the line and column of the PTX
        uint32_t file = 0, line = 0;
        uint32_t inlinedAt = 0; // the index of the call's own line
    };

    llvm::MDNode *describe(Emitter &op) const;

    const Unit &unit;
    std::vector<SourceLine> lines = {{}}; // the first stands for none
};

} // namespace microcuda::ptx

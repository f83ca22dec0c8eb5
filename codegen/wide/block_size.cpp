// Instruction selection and scheduling take time that grows with the square of a basic block's length, and each
// wide instruction becomes several. Cutting long blocks keeps compile time in proportion to the kernel.
#include "codegen/ir.h"
#include "codegen/wide/stages.h"

namespace microcuda::codegen {

void limitBlockSize(Kernel &kernel) {
    constexpr unsigned maxInstructions = 128;
    // An alloca outside the entry block would be a dynamic one.
    for (BasicBlock *block : to_vector(drop_begin(make_pointer_range(*kernel.function)))) {
        unsigned length = 0;
        // From the end, so that each cut moves only one piece.
        for (Instruction *at = block->getTerminator(); at && !isa<PHINode>(at);) {
            Instruction *before = at->getPrevNode();
            // The selector folds these into the instruction that follows, if it sees both.
            const bool folds =
                !before || isa<GetElementPtrInst, CmpInst, CastInst, ShuffleVectorInst, InsertElementInst>(before);
            if (++length >= maxInstructions && !folds) {
                // The back end would join the pieces again, unless something might jump to one.
                BlockAddress::get(block->splitBasicBlock(at));
                length = 0;
            }
            at = before;
        }
    }
}

} // namespace microcuda::codegen

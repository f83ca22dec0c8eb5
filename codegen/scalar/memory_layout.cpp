// Places local variables, and reduces the shared and local windows to arithmetic on the kernel's arguments.
//
// A warp's local memory starts with the variables whose address does not escape. Those are interleaved, element by
// element, so that lanes using the same index touch consecutive bytes. The rest is one linear piece for each lane,
// as generic addressing needs: the other variables, then the stack, which grows upwards.
#include "codegen/ir.h"
#include "codegen/passes.h"
#include "codegen/scalar/stages.h"
#include "support/error.h"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <microcuda/kernel.h>

namespace microcuda::codegen {
namespace {

constexpr uint64_t maxLocalBytes = 512 * 1024; // for each thread, as on the GPU
constexpr uint64_t localAlignment = 16;

class MemoryLayout {
public:
    explicit MemoryLayout(Kernel &kernel)
        : function(*kernel.function), variant(kernel.variant), reservedStackBytes(kernel.reservedStackBytes),
          builder(function.getContext()) {}

    void run() {
        builder.SetInsertPoint(function.getEntryBlock().begin());
        lane = builder.CreateAnd(function.getArg(ThreadArgument), McWarpSize - 1);
        placeVariables();
        describeLinearPiece();

        expandConstantExpressions(function);
        for (Instruction *instruction : instructionsOf(function))
            lower(*instruction);
        runPasses(function, "mem2reg");
    }

private:
    struct Access {
        Instruction *instruction;
        Value *offset;
        uint64_t bytes;
    };

    // All that is done with the variable, provided that it is only loads and stores, each naturally aligned.
    std::optional<SmallVector<Access>> plainAccessesOf(AllocaInst &variable) {
        SmallVector<Access> accesses;
        const auto add = [&](Use &use, Value *offset) {
            auto *user = cast<Instruction>(use.getUser());
            if (!isa<LoadInst, StoreInst>(user) || addressOperand(*user) != &use)
                return false;
            const uint64_t bytes = sizeOf(*user);
            accesses.push_back({user, offset, bytes});
            return isPowerOf2_64(bytes) && std::min(getLoadStoreAlignment(user), variable.getAlign()) >= bytes;
        };
        const bool plain = all_of(variable.uses(), [&](Use &use) {
            auto *element = dyn_cast<GetElementPtrInst>(use.getUser());
            if (!element || element->getNumIndices() != 1 || !element->getSourceElementType()->isIntegerTy(8))
                return add(use, builder.getInt32(0));
            return all_of(element->uses(), [&](Use &access) { return add(access, element->getOperand(1)); });
        });
        return plain ? std::optional(accesses) : std::nullopt;
    }

    void interleave(ArrayRef<Access> accesses, uint64_t bytes) {
        uint64_t element = 1;
        for (const Access &access : accesses)
            element = std::max(element, access.bytes);
        interleavedBytes = alignTo(interleavedBytes, element);
        for (const Access &access : accesses) {
            builder.SetInsertPoint(access.instruction);
            Value *offset = builder.CreateSExtOrTrunc(access.offset, builder.getInt32Ty());
            Value *within = access.bytes == element ? builder.getInt32(0) : builder.CreateAnd(offset, element - 1);
            Value *row = builder.CreateAdd(builder.CreateSub(offset, within), builder.getInt32(interleavedBytes));
            Value *column = builder.CreateAdd(builder.CreateMul(lane, builder.getInt32(element)), within);
            Value *address = builder.CreateAdd(builder.CreateMul(row, builder.getInt32(McWarpSize)), column);
            addressOperand(*access.instruction)
                ->set(builder.CreateIntToPtr(address, builder.getPtrTy(ptx::LocalSpace)));
            interleaved.insert(access.instruction);
        }
        interleavedBytes += alignTo(bytes, element);
    }

    void placeVariables() {
        for (AllocaInst *variable : instructionsOf<AllocaInst>(function)) {
            if (!variable->isStaticAlloca()) {
                variant.needsStack = true;
                continue;
            }
            const uint64_t bytes = *variable->getAllocationSize(function.getDataLayout());
            if (const auto accesses = plainAccessesOf(*variable)) {
                interleave(*accesses, bytes);
            } else {
                linearAlignment = std::max(linearAlignment, variable->getAlign().value());
                linearBytes = alignTo(linearBytes, variable->getAlign()) + bytes;
            }
            replace(variable, builder.CreateIntToPtr(builder.getInt32(linearBytes - bytes), variable->getType()));
        }
        interleavedBytes = alignTo(interleavedBytes, linearAlignment);
        linearBytes = alignTo(linearBytes, linearAlignment);
        const uint64_t total = interleavedBytes + linearBytes + alignTo(reservedStackBytes, linearAlignment);
        if (total > maxLocalBytes)
            fail(ErrorCode::LaunchOutOfResources,
                 "kernel {} needs {} bytes of local memory for each thread, and at most {} are allowed; "
                 "move its large arrays to global memory",
                 variant.kernel, total, maxLocalBytes);
        variant.localBytesPerThread = total;
    }

    void describeLinearPiece() {
        builder.SetInsertPoint(cast<Instruction>(lane)->getNextNode());
        linearSize = builder.getInt32(linearBytes);
        if (variant.needsStack) {
            Value *all = loadField(builder, builder.getInt32Ty(), function.getArg(LaunchArgument),
                                   offsetof(McLaunch, local_bytes));
            linearSize = builder.CreateAnd(builder.CreateSub(all, builder.getInt32(interleavedBytes)),
                                           builder.getInt32(-static_cast<uint32_t>(linearAlignment)));
        }
        stackPointer = createVariable(function, builder.getInt32Ty());
        builder.CreateStore(builder.getInt32(linearBytes), stackPointer);
        linearStart =
            builder.CreateAdd(builder.CreateMul(lane, linearSize), builder.getInt32(interleavedBytes * McWarpSize));
    }

    Value *windowStart(unsigned space) {
        if (space == ptx::SharedSpace)
            return function.getArg(SharedArgument);
        return builder.CreatePtrAdd(function.getArg(LocalArgument),
                                    builder.CreateZExt(linearStart, builder.getInt64Ty()));
    }

    Value *distanceIntoWindow(Value *generic, unsigned space) {
        return builder.CreatePtrDiff(builder.getInt8Ty(), generic, windowStart(space));
    }

    Value *convert(AddrSpaceCastInst &conversion) {
        Value *source = conversion.getPointerOperand();
        if (conversion.getSrcAddressSpace() != ptx::GenericSpace)
            source = builder.CreatePtrAdd(windowStart(conversion.getSrcAddressSpace()),
                                          builder.CreatePtrToInt(source, builder.getInt64Ty()));
        if (conversion.getDestAddressSpace() == ptx::GenericSpace)
            return source;
        return builder.CreateIntToPtr(distanceIntoWindow(source, conversion.getDestAddressSpace()),
                                      conversion.getType());
    }

    Value *allocate(AllocaInst &request) {
        Type *wide = builder.getInt64Ty();
        const int64_t alignment = request.getAlign().value();
        Value *top = builder.CreateZExt(builder.CreateLoad(builder.getInt32Ty(), stackPointer), wide);
        Value *start = builder.CreateAnd(builder.CreateAdd(top, builder.getInt64(alignment - 1)), -alignment);
        // A count that is cut to 32 bits still overflows the stack, and cannot overflow the arithmetic.
        Value *count = builder.CreateBinaryIntrinsic(Intrinsic::umin, builder.CreateZExt(request.getArraySize(), wide),
                                                     builder.getInt64(UINT32_MAX));
        const uint64_t each = function.getDataLayout().getTypeAllocSize(request.getAllocatedType());
        Value *end = builder.CreateAdd(start, builder.CreateMul(count, builder.getInt64(each)));
        builder.CreateStore(builder.CreateTrunc(end, builder.getInt32Ty()), stackPointer);
        Value *address = builder.CreateIntToPtr(start, request.getType());

        Value *overflows = builder.CreateICmpUGT(end, builder.CreateZExt(linearSize, wide));
        builder.SetInsertPoint(SplitBlockAndInsertIfThen(overflows, request.getIterator(), /*Unreachable=*/true));
        callService(builder, offsetof(McServices, trap), builder.getVoidTy(), builder.getInt32(McTrapStackOverflow));
        return address;
    }

    void lower(Instruction &instruction) {
        builder.SetInsertPoint(&instruction);
        const auto *intrinsic = dyn_cast<IntrinsicInst>(&instruction);
        const Intrinsic::ID id = intrinsic ? intrinsic->getIntrinsicID() : Intrinsic::not_intrinsic;
        const std::optional<Primitive> primitive = primitiveOf(&instruction);

        if (Use *address = addressOperand(instruction)) {
            if (address->get()->getType()->getPointerAddressSpace() == ptx::LocalSpace &&
                !interleaved.contains(&instruction)) {
                Value *offset = builder.CreatePtrToInt(*address, builder.getInt32Ty());
                address->set(builder.CreateIntToPtr(builder.CreateAdd(linearStart, offset), address->get()->getType()));
            }
        } else if (auto *conversion = dyn_cast<AddrSpaceCastInst>(&instruction)) {
            replace(conversion, convert(*conversion));
        } else if (auto *request = dyn_cast<AllocaInst>(&instruction); request && request != stackPointer) {
            replace(request, allocate(*request));
        } else if (id == Intrinsic::stacksave) {
            Value *top = builder.CreateLoad(builder.getInt32Ty(), stackPointer);
            replace(&instruction, builder.CreateIntToPtr(top, instruction.getType()));
        } else if (id == Intrinsic::stackrestore) {
            Value *top = builder.CreatePtrToInt(instruction.getOperand(0), builder.getInt32Ty());
            replace(&instruction, builder.CreateStore(top, stackPointer));
        } else if (primitive == Primitive::IsShared || primitive == Primitive::IsLocal) {
            const bool shared = primitive == Primitive::IsShared;
            Value *distance =
                distanceIntoWindow(instruction.getOperand(0), shared ? ptx::SharedSpace : ptx::LocalSpace);
            Value *size = shared ? builder.getInt32(McSharedWindowBytes) : linearSize;
            replace(&instruction, builder.CreateICmpULT(distance, builder.CreateZExt(size, distance->getType())));
        }
    }

    Function &function;
    KernelVariant &variant;
    uint64_t reservedStackBytes;
    IRBuilder<> builder;
    uint64_t interleavedBytes = 0; // this and linearBytes are for each thread
    uint64_t linearBytes = 0;
    uint64_t linearAlignment = localAlignment;
    SmallPtrSet<Instruction *, 32> interleaved;
    Value *lane = nullptr;
    Value *linearStart = nullptr; // the lane's piece, in the warp's memory
    Value *linearSize = nullptr;
    AllocaInst *stackPointer = nullptr;
};

} // namespace

void layOutMemory(Kernel &kernel) { MemoryLayout(kernel).run(); }

} // namespace microcuda::codegen

// Per-thread IR: the LLVM IR that the front end produces and the code generator consumes. It says what one CUDA
// thread does, for no particular CPU.
//
//  - The kernel is `void @kernel()`. Every other defined function is internal. Calls are direct, and may recurse;
//    the address of a PTX function is a small integer, and an indirect call is a switch over those.
//  - Values are scalars: i1 to i128, float, double and pointers. There is no half or vector type, and an aggregate
//    appears only as the result of cmpxchg, of an intrinsic, or of a function with several results.
//  - Registers are in SSA form. They start as zero, never as undef or poison.
//  - Addresses are integers, made into pointers by inttoptr where they are used; see AddressSpace. A `.local`
//    variable is an alloca in the local space, and so is PTX's alloca, with llvm.stacksave and llvm.stackrestore.
//  - A weak vector access is one access for each element. Volatile, relaxed and stronger accesses are LLVM atomics,
//    and one of those covers a whole vector of up to 128 bits as a single integer.
//  - The only globals are constant tables. No instruction has fast-math flags or needs a library call.
//  - Whatever else a thread can do is a call to a Primitive.
#pragma once

#include <cstdint>
#include <optional>

namespace llvm {
class CallInst;
class IRBuilderBase;
class Type;
class Value;
template <class T>
class ArrayRef;
} // namespace llvm

namespace microcuda::ptx {

// Shared and local pointers are 32-bit offsets into the block's and the thread's window. An addrspacecast adds or
// subtracts the window's generic address, with no special case for null. Offset 0 is valid.
enum AddressSpace : uint8_t { GenericSpace = 0, SharedSpace = 3, LocalSpace = 5 };

constexpr const char *threadDataLayout = "e-p3:32:32-p5:32:32-i64:64-i128:128-n8:16:32:64";
constexpr const char *kernelFunctionName = "kernel";

// `members` is a PTX member mask. A primitive that takes one waits for the lanes that it names, unless they have
// exited; the lanes that take part are the others.
enum class Primitive : uint8_t {
    // Fixed for the life of a thread.
    ThreadIndex,         // i32 (): linear within the block, so %laneid is its low five bits
    ThreadId,            // i32 (i32 constant axis)
    BlockSize,           // i32 (i32 constant axis)
    BlockId,             // i32 (i32 constant axis)
    GridSize,            // i32 (i32 constant axis)
    GridId,              // i64 ()
    MultiprocessorId,    // i32 ()
    MultiprocessorCount, // i32 ()
    DynamicSharedBytes,  // i32 ()
    EnvironmentRegister, // i32 (i32 constant index)
    Parameters,          // ptr (): the kernel's parameter block; loads from it are marked !invariant.load
    ModuleData,          // ptr (): the area that VariableDescription::offset counts from
    IsShared,            // i1 (ptr): whether a generic address lies in the window
    IsLocal,             // i1 (ptr)

    // Arithmetic that some CPUs have in hardware.
    HalfToFloat, // float (i16)
    FloatToHalf, // i16 (float): to nearest even

    // T (ptr in any space, ptr to `T update(T old, T operand)`, T operand): an atomic read-modify-write that
    // atomicrmw cannot express. Gives the old value. T is i16, i32 or i64, and `update` touches no memory.
    AtomicUpdate,

    // The warp.
    ActiveMask,  // i32 ()
    WarpSync,    // void (i32 members)
    WarpShuffle, // i32 (i32 members, i32 value, i32 lane): the value of lane `lane % 32`
    WarpBallot,  // i32 (i32 members, i1): the lanes taking part that pass true
    WarpMatch,   // i32 (i32 members, i64 value): the lanes taking part that pass the same value
    WarpReduce,  // i32 (i32 members, i32 value, i32 constant Reduction)
    // T (T value, i32 lane): WarpShuffle with no waiting, for `.aligned` instructions. It must follow a WarpSync of
    // the whole warp with no branch in between. T is i32, i64, float or double.
    WarpPermute,
    // {i32 x 4} (float c[4], float a[2][n], float b[n]), n at most 4: the bits of one 16 x 8 tile of a matrix product,
    // with WarpPermute's rule. For each j, then each t < 4, lane 4q + p adds to c[2r + e], rounding once,
    // a[r][j] of lane 4q + t times b[j] of lane 4(2p + e) + t. The factors have at most 12 significant bits.
    // They may instead all be given as i32, each with two f16: every step is then made twice, low halves first.
    WarpProduct,

    // The block. `threads` is 0 for all that have not exited.
    BarrierSync,   // void (i32 barrier, i32 threads)
    BarrierArrive, // void (i32 barrier, i32 threads)
    BarrierCount,  // i32 (i32 barrier, i32 threads, i1): a BarrierSync that counts the threads passing true

    // The driver; see McServices.
    Exit,        // void (): ends the thread; followed by unreachable
    Trap,        // void (i32 McTrap): followed by unreachable
    AssertFail,  // void (ptr message, ptr file, i32 line, ptr function): followed by Exit
    Print,       // i32 (ptr format, ptr arguments)
    Allocate,    // ptr (i64 bytes)
    Release,     // void (ptr)
    Nanoseconds, // i64 ()
    ImageCall,   // {i32, i32, i32, i32} (i32 constant operation, i64 handle, i32 operand...): McServices::image

    Yield, // void (): lets other threads run; the code generator puts it in loops that poll
};

enum class Reduction : uint8_t { Add, SignedMin, SignedMax, UnsignedMin, UnsignedMax, And, Or, Xor };

// Declares the primitive if need be, with the attributes that keep LLVM's passes from breaking it.
llvm::CallInst *callPrimitive(llvm::IRBuilderBase &builder, Primitive primitive,
                              llvm::ArrayRef<llvm::Value *> operands);

// The primitive that `value` calls, if any.
std::optional<Primitive> primitiveOf(const llvm::Value *value);

} // namespace microcuda::ptx

#include "libcuda/core/operation.h"

#include "libcuda/check/mode.h"
#include "libcuda/check/regions.h"
#include "libcuda/cpu/fault.h"
#include "libcuda/cpu/host_threads.h"
#include "libcuda/cpu/prepared_results.h"

#include <atomic>

namespace microcuda {
namespace {

constexpr size_t mostValueOperations = 255;

template <class Word>
std::atomic_ref<Word> wordAt(CUdeviceptr address) {
    return std::atomic_ref(*reinterpret_cast<Word *>(pointerTo(address)));
}

template <class Word>
void store(CUdeviceptr address, Word value) {
    cpu::noteRewritten(address, sizeof value);
    if (check::isOn())
        check::noteWritten(address, sizeof value);
    wordAt<Word>(address) = value;
}

template <class Word>
bool holds(CUdeviceptr address, Word value, unsigned condition) {
    const Word word = wordAt<Word>(address).load();
    switch (condition) {
    case CU_STREAM_WAIT_VALUE_GEQ:
        return static_cast<std::make_signed_t<Word>>(word - value) >= 0; // cyclic
    case CU_STREAM_WAIT_VALUE_EQ:
        return word == value;
    case CU_STREAM_WAIT_VALUE_AND:
        return (word & value) != 0;
    default:
        return static_cast<Word>(~(word | value)) != 0;
    }
}

// False for a wait that is not over.
bool attempt(const CUstreamBatchMemOpParams &operation) {
    const auto &wait = operation.waitValue;
    const auto &write = operation.writeValue;
    switch (operation.operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
        return holds(wait.address, wait.value, wait.flags);
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
        return holds(wait.address, wait.value64, wait.flags);
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
        store(write.address, write.value);
        return true;
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
        store(write.address, write.value64);
        return true;
    default:
        return true; // a barrier: the writes are sequentially consistent already
    }
}

// The memory that `operation` touches, if any.
AllocationPtr checkedTarget(const CUstreamBatchMemOpParams &operation) {
    const CUstreamBatchMemOpType type = operation.operation;
    require(type != CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES, CUDA_ERROR_NOT_SUPPORTED);
    if (type == CU_STREAM_MEM_OP_BARRIER) {
        requireFlags(operation.memoryBarrier.flags, CU_STREAM_MEMORY_BARRIER_TYPE_GPU);
        return nullptr;
    }
    const bool isWait = type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64;
    require(isWait || type == CU_STREAM_MEM_OP_WRITE_VALUE_32 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64);
    const auto &access = operation.waitValue; // a write has the same layout
    require(!isWait || (access.flags & CU_STREAM_WAIT_VALUE_FLUSH) == 0, CUDA_ERROR_NOT_SUPPORTED);
    requireFlags(access.flags, isWait ? CU_STREAM_WAIT_VALUE_NOR : 0);
    const size_t bytes = type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WRITE_VALUE_32 ? 4 : 8;
    require(access.address % bytes == 0);
    AllocationPtr target = checkedRange(access.address, bytes,
                                        isWait ? CU_MEM_ACCESS_FLAGS_PROT_READ : CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    require(target->residence != Allocation::Residence::Managed);
    return target;
}

} // namespace

cpu::CommandPtr HostCall::command() const {
    return cpu::hostCommand([call = call] {
        cpu::flushDeviceOutput();
        if (!cpu::hasFaulted())
            call.fn(call.userData);
    });
}

ValueOperations::ValueOperations(Context &context, std::span<const CUstreamBatchMemOpParams> operations)
    : context(&context) {
    require((operations.data() || operations.empty()) && operations.size() <= mostValueOperations);
    this->operations.assign(operations.begin(), operations.end());
    for (const CUstreamBatchMemOpParams &operation : operations)
        targets.push_back(checkedTarget(operation));
}

cpu::CommandPtr ValueOperations::command() const {
    return cpu::pollingCommand([batch = *this, next = size_t{0}]() mutable {
        while (next < batch.operations.size() && !cpu::hasFaulted())
            if (!attempt(batch.operations[next++])) {
                --next;
                return batch.context->services.isClosing.load();
            }
        return true;
    });
}

} // namespace microcuda

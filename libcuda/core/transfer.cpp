#include "libcuda/core/transfer.h"

#include "libcuda/core/capture.h"
#include "libcuda/core/device.h"
#include "libcuda/core/operation.h"

namespace microcuda {
namespace {

using Memory = Copy::Side::Memory;

// One side of a CUDA_MEMCPY3D.
struct Operand {
    CUmemorytype type;
    size_t x, y, z;
    const void *host;
    CUdeviceptr device;
    CUarray array;
    size_t pitch, height;
};

size_t offsetOf(const cpu::Region &region, size_t x, size_t y, size_t z) {
    return checkedSum(x, checkedSum(checkedProduct(y, region.pitch), checkedProduct(z, region.slicePitch)));
}

Copy::Side resolveArray(const Operand &operand, cpu::Extent extent) {
    ArrayWindow window = arrayWindow(operand.array);
    require(checkedSum(operand.x, extent.width) <= window.extent.width &&
            checkedSum(operand.y, extent.height) <= window.extent.height &&
            checkedSum(operand.z, extent.depth) <= window.extent.depth);
    window.region.start += offsetOf(window.region, operand.x, operand.y, operand.z);
    return {.region = std::move(window.region)};
}

Copy::Side resolve(const Operand &operand, cpu::Extent extent, CUmemAccess_flags access) {
    require(operand.type >= CU_MEMORYTYPE_HOST && operand.type <= CU_MEMORYTYPE_UNIFIED);
    if (operand.type == CU_MEMORYTYPE_ARRAY)
        return resolveArray(operand, extent);

    // A pitch or height of 0 means packed.
    const size_t pitch = operand.pitch != 0 ? operand.pitch : extent.width;
    const size_t height = operand.height != 0 ? operand.height : extent.height;
    require(operand.pitch == 0 || checkedSum(operand.x, extent.width) <= pitch);
    require(operand.height == 0 || checkedSum(operand.y, extent.height) <= height);
    require(pitch <= device::maxPitch || extent.height * extent.depth == 1);

    Copy::Side side{.region = {.pitch = pitch, .slicePitch = checkedProduct(pitch, height)}};
    const CUdeviceptr base = operand.type == CU_MEMORYTYPE_HOST ? addressOf(operand.host) : operand.device;
    require(base != 0);
    const CUdeviceptr start = checkedSum(base, offsetOf(side.region, operand.x, operand.y, operand.z));
    const size_t span = offsetOf(side.region, extent.width, extent.height - 1, extent.depth - 1);
    checkedSum(start, span);
    side.region.start = pointerTo(start);

    AllocationPtr allocation = findAllocation(start);
    if (!allocation && operand.type != CU_MEMORYTYPE_DEVICE) {
        side.memory = Memory::Pageable;
        return side;
    }
    if (!allocation || !allocation->contains(start, span) || (allocation->access & access) != access)
        allocation = checkedRange(start, span, access);
    side.memory = allocation->residence == Allocation::Residence::Device ? Memory::Device : Memory::PageLocked;
    side.isSynchronous = allocation->hasSynchronousCopies;
    side.region.owner = std::move(allocation);
    return side;
}

bool hasSynchronousCopies(const Stream &stream) { return (stream.context->flags & CU_CTX_SYNC_MEMOPS) != 0; }

} // namespace

Copy::Copy(const CUDA_MEMCPY3D &description)
    : description(description),
      extent{.width = description.WidthInBytes, .height = description.Height, .depth = description.Depth} {
    if (checkedProduct(extent.width, checkedProduct(extent.height, extent.depth)) == 0)
        return;
    const CUDA_MEMCPY3D &d = description;
    require((d.srcMemoryType != CU_MEMORYTYPE_ARRAY || d.srcLOD == 0) &&
            (d.dstMemoryType != CU_MEMORYTYPE_ARRAY || d.dstLOD == 0));
    from = resolve(
        {d.srcMemoryType, d.srcXInBytes, d.srcY, d.srcZ, d.srcHost, d.srcDevice, d.srcArray, d.srcPitch, d.srcHeight},
        extent, CU_MEM_ACCESS_FLAGS_PROT_READ);
    to = resolve(
        {d.dstMemoryType, d.dstXInBytes, d.dstY, d.dstZ, d.dstHost, d.dstDevice, d.dstArray, d.dstPitch, d.dstHeight},
        extent, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

Copy Copy::linear(CUmemorytype toType, CUdeviceptr to, CUmemorytype fromType, CUdeviceptr from, size_t bytes) {
    CUDA_MEMCPY3D copy{
        .srcMemoryType = fromType, .dstMemoryType = toType, .WidthInBytes = bytes, .Height = 1, .Depth = 1};
    if (fromType == CU_MEMORYTYPE_HOST)
        copy.srcHost = pointerTo(from);
    else
        copy.srcDevice = from;
    if (toType == CU_MEMORYTYPE_HOST)
        copy.dstHost = pointerTo(to);
    else
        copy.dstDevice = to;
    return Copy(copy);
}

Fill::Fill(const CUDA_MEMSET_NODE_PARAMS &description) : description(description) {
    const size_t element = description.elementSize;
    require(element == 1 || element == 2 || element == 4);
    if (description.width == 0 || description.height == 0)
        return;
    const size_t rowBytes = checkedProduct(description.width, element);
    require(description.dst % element == 0);
    require(description.height == 1 || (description.pitch >= rowBytes && description.pitch % element == 0));
    target =
        checkedRange(description.dst, checkedSum(rowBytes, checkedProduct(description.height - 1, description.pitch)),
                     CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

cpu::CommandPtr Fill::command() const {
    uint32_t pattern = description.value;
    if (description.elementSize == 1)
        pattern = (pattern & 0xFFU) * 0x01010101U;
    else if (description.elementSize == 2)
        pattern = (pattern & 0xFFFFU) * 0x00010001U;
    return cpu::fillCommand({.start = pointerTo(description.dst), .pitch = description.pitch, .owner = target}, pattern,
                            {.width = description.width * description.elementSize, .height = description.height});
}

void transfer(Stream &stream, Copy copy, Blocking blocking) {
    if (copy.extent.bytes() == 0)
        return;
    if (blocking == Blocking::Yes) {
        rejectIfCapturing(stream);
    } else if (isCapturing(stream)) {
        addToCapture(stream, std::move(copy));
        return;
    }

    const bool touchesHost = copy.to.memory != Memory::Device || copy.from.memory != Memory::Device;
    const bool isForced = copy.to.isSynchronous || copy.from.isSynchronous || hasSynchronousCopies(stream);
    bool waits = copy.to.memory == Memory::Pageable || (blocking == Blocking::Yes && (touchesHost || isForced));
    // The caller may reuse a pageable source on return. With nothing in the way, the copy itself is the cheapest cure.
    if (!waits && copy.from.memory == Memory::Pageable) {
        waits = !stream.fence() || !cpu::hasRoomForSnapshot(copy.extent);
        if (!waits)
            copy.from.region = cpu::snapshotOf(copy.from.region, copy.extent);
    }
    stream.run(copy.command(), waits);
}

void transfer(Stream &stream, Fill fill, Blocking blocking) {
    if (!fill.target)
        return;
    if (blocking == Blocking::Yes) {
        rejectIfCapturing(stream);
    } else if (isCapturing(stream)) {
        addToCapture(stream, std::move(fill));
        return;
    }
    const bool isSynchronous = fill.target->residence != Allocation::Residence::Device ||
                               fill.target->hasSynchronousCopies || hasSynchronousCopies(stream);
    stream.run(fill.command(), blocking == Blocking::Yes && isSynchronous);
}

} // namespace microcuda

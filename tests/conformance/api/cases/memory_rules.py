"""The edges of allocation, copying, pools, managed memory and virtual memory."""

from harness import *

DEVICE_99 = Location(MEM_LOCATION_TYPE_DEVICE, NO_SUCH_DEVICE)
NUMA_0 = Location(MEM_LOCATION_TYPE_HOST_NUMA, 0)


@case
def null_outputs():
    return [
        cu.MemGetInfo(None, None),
        cu.MemAllocPitch(OUT, None, 4, 4, 4),
        cu.MemAllocHost(None, 4),
        cu.MemAllocManaged(None, 4, 1),
        cu.MemHostGetFlags(None, pinned()),
        cu.MemHostGetDevicePointer(None, pinned(), 0),
        cu.MemHostUnregister(None),
    ]


@case
def huge_sizes():
    return [
        [
            cu.MemAlloc(OUT, size),
            cu.MemAllocPitch(OUT, OUT, size, 2, 4),
            cu.MemAllocPitch(OUT, OUT, 4096, size, 4),
            cu.MemAllocHost(OUT, size),
            cu.MemAllocAsync(OUT, size, None),
        ]
        for size in (1 << 50, (1 << 64) - 1)
    ]


@case
def calls_without_context():
    pointer, host, shared, spare, registered = alloc(), pinned(), managed(), alloc(), pageable()
    ok.MemHostRegister(registered, 4096, 0)
    return in_thread(
        lambda: [
            cu.MemGetAddressRange(OUT, OUT, pointer),
            cu.MemHostGetFlags(OUT, host),
            cu.MemHostGetDevicePointer(OUT, host, 0),
            pointer_attribute("DEVICE_POINTER", pointer, OUT_HANDLE),
            cu.MemcpyHtoD(pointer, b"abcd", 4),
            cu.MemcpyHtoD(pointer, b"", 0),
            cu.MemAdvise(shared, 4096, MEM_ADVISE_SET_READ_MOSTLY, DEVICE_0),
            cu.MemHostUnregister(registered),
            cu.MemFreeHost(host),
            cu.MemFree(spare),
            cu.MemFree(1 << 20),
            cu.MemPoolCreate(OUT, PoolProps(1, 0, DEVICE_0)),
        ]
    )


@case
def wrong_kind_of_memory():
    pointer, shared, host, registered = alloc(), managed(), pinned(), pageable()
    ok.MemHostRegister(registered, 4096, 0)
    return [
        cu.MemHostGetFlags(OUT, shared),
        cu.MemHostGetDevicePointer(OUT, shared, 0),
        cu.MemHostGetFlags(OUT, pointer),
        cu.MemHostUnregister(pointer),
        cu.MemHostUnregister(shared),
        cu.MemHostRegister(shared, 4096, 0),
        cu.MemFreeHost(registered),
        cu.MemFreeHost(host + 8),
        cu.MemFreeHost(shared),
        cu.MemFreeAsync(managed(), None),
        cu.MemFreeAsync(pinned(), None),
        cu.MemFreeAsync(pageable(), None),
        cu.MemFreeAsync(pointer + 8, None),
        cu.MemGetAddressRange(OUT, OUT, pinned(100)),
        cu.MemGetAddressRange(OUT, OUT, registered),
    ]


@case
def registering_within_one_page():
    page = pageable()
    ok.MemHostRegister(page + 100, 40, 0)
    return [
        pointer_attribute("MEMORY_TYPE", page),
        pointer_attribute("RANGE_SIZE", page + 100, OUT64),
        cu.MemHostRegister(page + 200, 40, 0),
        cu.MemHostRegister(page + 120, 40, 0),
        cu.MemHostRegister(4096, 4096, 0),
    ]


@case
def host_side_of_a_copy():
    pointer, host, page = alloc(4096), pinned(64), pageable(8192)
    ok.MemHostRegister(page, 4096, 0)
    return [
        cu.MemcpyHtoD(pointer, host, 128),
        cu.MemcpyDtoH(host, pointer, 128),
        cu.MemcpyHtoD(pointer, page + 4000, 200),
        cu.MemcpyHtoD(pointer, alloc(), 4),
        cu.MemcpyDtoH(alloc(), pointer, 4),
        cu.MemcpyDtoD(pointer, pageable(), 4),
        cu.Memcpy(0, pointer, 4),
        cu.MemcpyPeer(pointer, None, alloc(), None, 4),
        cu.MemcpyPeer(pointer, current(), pageable(), current(), 4),
    ]


@case
def boxes():
    here, there = ("device", alloc(4096)), ("host", pageable())

    def flat(*extent, **fields):
        return cu.Memcpy2D(copy2d(here, there, *extent, **fields))

    def box(*extent, **fields):
        return cu.Memcpy3D(copy3d(here, there, *extent, **fields))

    return [
        flat(8, 1, srcPitch=4, dstPitch=4),
        flat(8, 2, srcPitch=8, dstPitch=8, dstX=4),
        flat(8, 1, srcPitch=8, dstPitch=8, dstX=4),
        flat(8, 2, srcPitch=8, dstPitch=0, dstX=4),
        flat(8, 1, srcPitch=8, dstPitch=1 << 40),
        cu.Memcpy2D(Copy2D()),
        box(8, 2, 2),
        box(8, 2, 1, srcPitch=8, dstPitch=8, dstHeight=1),
        box(8, 2, 2, srcPitch=8, dstPitch=8, srcHeight=2, dstHeight=2, dstY=1),
        box(8, 1, 1, dstPitch=4),
        box(8, 1, 1, dstLOD=1),
        box(8, 1, 1, _src=1),
        box(8, 1, 1, dstPitch=8, dstZ=1),
        cu.Memcpy3D(Copy3D()),
        cu.Memcpy2D(copy2d(("unified", pageable()), ("unified", alloc()), 4, 2, srcPitch=4, dstPitch=4)),
    ]


@case
def batches():
    pointer, stream = alloc(), new_stream()

    def batch(sizes=(4,), order=1, first=0, target=stream, flags=0, to=pointer):
        attributes = CopyAttributes(order, flags=flags)
        return cu.MemcpyBatchAsync(
            [to], [pointer + 128], u64(sizes[0]), len(sizes) % 2, attributes, u64(first), 1, target
        )

    return [
        batch(sizes=(0,)),
        batch(sizes=(4, 4)),
        batch(order=0),
        batch(order=2),
        batch(first=1),
        batch(target=None),
        batch(target=STREAM_PER_THREAD),
        batch(flags=2),
        batch(sizes=(200,)),
        batch(to=0),
    ]


@case
def which_calls_wait():
    pointer, other, host = alloc(), alloc(), pinned()
    with stalled(None):
        return [
            cu.MemsetD8(pointer, 1, 4),
            cu.MemcpyDtoD(other, pointer, 4),
            cu.MemcpyDtoHAsync(host, pointer, 4, None),
            cu.MemAlloc(OUT, 16),
            cu.StreamQuery(None),
        ]


@case
def more_pointer_attributes():
    names = "SYNC_MEMOPS MAPPED ACCESS_FLAGS ALLOWED_HANDLE_TYPES MEMPOOL_HANDLE".split()

    def widths(pointer):
        cells = {name: u64(0x7777777777777777) for name in names + ["IS_MANAGED"]}
        results = {name: pointer_attribute(name, pointer, cell) for name, cell in cells.items()}
        return {
            name: results[name]
            if results[name].code
            else "set"
            if name == "MEMPOOL_HANDLE" and cell.value
            else hex(cell.value)
            for name, cell in cells.items()
        }

    return [widths(pointer) for pointer in (alloc(), pinned(), managed(), ok.MemAllocAsync(OUT, 16, None), mapped())]


@case
def several_pointer_attributes():
    def ask(kinds, pointer):
        cells = [u64(77) for _ in kinds]
        return [cu.PointerGetAttributes(len(kinds), ints(*kinds), cells, pointer), [cell.value for cell in cells]]

    return [
        ask([], alloc()),
        ask([99], alloc()),
        ask([6, 7, 11, 12, 13, 17], pageable()),
        cu.PointerSetAttribute(u32(1), POINTER_ATTRIBUTE_SYNC_MEMOPS, pageable()),
        cu.PointerSetAttribute(u32(1), POINTER_ATTRIBUTE_SYNC_MEMOPS, mapped()),
    ]


def range_attribute(which, pointer, size=4096, words=1):
    values = ints(*[77] * words)
    return [cu.MemRangeGetAttribute(values, 4 * words, which, pointer, size), values]


@case
def advice_by_page():
    pointer = managed(8192)

    def seen(size=4096):
        return [range_attribute(which, pointer, size)[1][0] for which in (2, 5, 6, 4, 7, 8)]

    answers = [seen()]
    for location in (DEVICE_0, HOST):
        ok.MemAdvise(pointer, 4096, MEM_ADVISE_SET_PREFERRED_LOCATION, location)
        ok.MemAdvise(pointer, 4096, MEM_ADVISE_SET_ACCESSED_BY, location)
        ok.MemPrefetchAsync(pointer, 4096, location, 0, None)
        sync()
        answers += [seen(), range_attribute(MEM_RANGE_ATTRIBUTE_ACCESSED_BY, pointer, words=3)]
    return [answers, seen(8192)]


@case
def prefetch_errors():
    pointer = managed()

    def prefetch(size=4096, where=DEVICE_0, flags=0):
        return cu.MemPrefetchAsync(pointer, size, where, flags, None)

    return [prefetch(0), prefetch(1 << 30), prefetch(where=DEVICE_99), prefetch(where=Location()), prefetch(flags=1)]


@case
def advice_errors():
    pointer = managed()

    def advise(advice, where, size=4096):
        return cu.MemAdvise(pointer, size, advice, where)

    return [
        advise(1, DEVICE_0, 0),
        advise(1, DEVICE_99),
        advise(1, Location()),
        advise(3, DEVICE_99),
        advise(4, Location()),
        advise(5, DEVICE_99),
        advise(5, NUMA_0),
    ]


@case
def range_attribute_errors():
    pointer = managed()
    return [
        range_attribute(1, pointer, words=2),
        range_attribute(99, pointer),
        range_attribute(1, pointer, 0),
        range_attribute(1, alloc(), 4),
    ]


@case
def discard_errors():
    def discard(pointer, stream):
        return cu.MemDiscardBatchAsync([pointer], [4096], 1, 0, stream)

    return [discard(managed(), new_stream()), discard(managed(), None), discard(alloc(4096), new_stream())]


@case
def pool_errors():
    pool = new_pool()

    def access(where, flags):
        return cu.MemPoolSetAccess(pool, AccessDesc(where, flags), 1)

    return [
        cu.MemPoolDestroy(None),
        cu.MemPoolTrimTo(None, 0),
        cu.MemAllocFromPoolAsync(OUT, 16, None, None),
        cu.DeviceSetMemPool(0, None),
        cu.DeviceSetMemPool(NO_SUCH_DEVICE, pool),
        cu.MemPoolGetAttribute(pool, 4, None),
        cu.MemPoolGetAccess(OUT, pool, DEVICE_0),
        cu.MemPoolGetAccess(OUT, pool, HOST),
        cu.MemPoolGetAccess(OUT, pool, DEVICE_99),
        access(DEVICE_0, 3),
        access(DEVICE_0, 0),
        access(DEVICE_0, 1),
        access(DEVICE_99, 3),
        access(HOST, 3),
        cu.MemPoolSetAttribute(pool, 1, ints(5)),
        cu.MemPoolGetAttribute(pool, 1, OUT32),
        cu.MemGetDefaultMemPool(OUT, DEVICE_0, 0),
        cu.MemGetDefaultMemPool(OUT, DEVICE_99, 1),
        cu.MemGetDefaultMemPool(OUT, HOST, 1),
        cu.MemGetMemPool(OUT, DEVICE_0, 2),
        cu.MemSetMemPool(HOST, 1, pool),
    ]


@case
def pool_keeps_memory_up_to_its_threshold():
    pool = new_pool()

    def reserved():
        return pool_attribute(pool, "RESERVED_MEM_CURRENT") >= MIB

    ok.MemPoolSetAttribute(pool, MEMPOOL_ATTR_RELEASE_THRESHOLD, u64(1 << 40))
    pointer = ok.MemAllocFromPoolAsync(OUT, 1000, pool, None)
    ok.MemAllocFromPoolAsync(OUT, 1, new_pool(), None)
    used = pool_attribute(pool, "USED_MEM_CURRENT")
    ok.MemFreeAsync(pointer, None)
    ok.MemFreeAsync(ok.MemAllocFromPoolAsync(OUT, MIB, pool, None), None)
    sync()
    return [
        used,
        reserved(),
        cu.MemPoolTrimTo(pool, 0),
        reserved(),
        cu.MemPoolSetAttribute(pool, MEMPOOL_ATTR_USED_MEM_HIGH, u64(0)),
        pool_attribute(pool, "USED_MEM_HIGH"),
    ]


@case
def pool_size_limit():
    pool = new_pool(maxSize=64 * MIB)
    return [cu.MemAllocFromPoolAsync(OUT, size * MIB, pool, None) for size in (128, 48, 48)]


@case
def pooled_memory_outlives_its_pool_and_context():
    primary, pool, context = current(), new_pool(), new_context()
    pointer = ok.MemAllocFromPoolAsync(OUT, 64, pool, None)
    sync()
    return [
        cu.MemPoolDestroy(pool),
        cu.CtxDestroy(context),
        current() == primary,
        cu.MemsetD8(pointer, 1, 64),
        cu.MemFreeAsync(pointer, None),
    ]


@case
def host_pool():
    pool = ok.MemPoolCreate(OUT, PoolProps(MEM_ALLOCATION_TYPE_PINNED, 0, NUMA_0))
    pointer = ok.MemAllocFromPoolAsync(OUT, 64, pool, None)
    return [
        cu.MemPoolGetAccess(OUT, pool, DEVICE_0),
        cu.MemPoolGetAccess(OUT, pool, NUMA_0),
        pointer_attribute("MEMORY_TYPE", pointer),
    ]


@case
def reservations():
    size = granule()

    def reserving(*arguments):
        return cu.MemAddressReserve(OUT, *arguments, 0)

    return [
        reserving(4096, 0, 0),
        reserving(65536, 0, 0),
        reserving(size, 0, 4096),
        reserving(size, 0, 100),
        reserving(1 << 60, 0, 0),
        ok.MemAddressReserve(OUT, size, 64 * size, 0, 0) % (64 * size),
        cu.MemAddressFree(0, 0),
        cu.MemAddressFree(0, size),
        cu.MemAddressFree(alloc(), size),
        pointer_attribute("MEMORY_TYPE", reserve()),
        cu.MemGetAddressRange(OUT, OUT, reserve()),
        cu.MemGetAccess(OUT, DEVICE_0, reserve()),
        cu.MemGetAccess(OUT, DEVICE_0, alloc()),
        cu.MemUnmap(reserve(), size),
    ]


@case
def physical_memory():
    size = granule()

    def create(*fields, size=size):
        return cu.MemCreate(OUT, size, AllocationProp(*fields), 0)

    return [
        create(1, 0, DEVICE_99),
        create(1, 0, Location()),
        create(1, 0, NUMA_0),
        create(1, 0, HOST),
        create(2, 0, DEVICE_0),
        create(1, 2, DEVICE_0),
        create(1, 0, DEVICE_0, size=1 << 50),
        cu.MemRelease(0),
        cu.MemMap(reserve(), size, 0, 0, 0),
        cu.MemMap(reserve(2), size, 0, physical(2), 0),
        cu.MemMap(0, size, 0, physical(), 0),
        cu.MemMap(reserve(), 4096, 0, physical(), 0),
        cu.MemGetAllocationGranularity(OUT, AllocationProp(), 0).status,
        cu.MemGetAllocationGranularity(OUT, AllocationProp(1, 0, DEVICE_99), 0).status,
    ]


@case
def mappings():
    size, pointer = granule(), reserve(5)
    mapped(2, at=pointer)
    mapped(at=pointer + 2 * size)

    def access(where, flags, count=1):
        return cu.MemSetAccess(pointer, 2 * size, AccessDesc(where, flags), count)

    described = describe_pointer(pointer + 2 * size + 8)
    start, length = ok.MemGetAddressRange(OUT, OUT, pointer + 2 * size + 8)
    return [
        {name: described[name] for name in ("MEMORY_TYPE", "CONTEXT", "HOST_POINTER")},
        (described["RANGE_START_ADDR"] + 8) // size,
        described["RANGE_SIZE"].out // size,
        [(start - pointer) // size, length // size],
        set_access(pointer, size),
        set_access(pointer, 3 * size),
        set_access(pointer, 4 * size),
        set_access(pointer, 0),
        access(DEVICE_99, 3),
        access(HOST, 3),
        access(DEVICE_0, 2),
        access(DEVICE_0, 3, 0),
        access(DEVICE_0, 1),
        cu.MemcpyHtoD(pointer, b"abcd", 4),
        cu.MemsetD8(pointer, 0, 4),
        cu.MemcpyDtoH(pageable(), pointer, 4),
        cu.MemFree(pointer),
        cu.MemUnmap(pointer, size),
        cu.MemUnmap(pointer, 0),
        cu.MemUnmap(pointer, 4 * size),
        cu.MemUnmap(pointer, 3 * size),
    ]

#include "libcuda/core/object.h"

#include "libcuda/cpu/spin.h"

#include <array>
#include <mutex>
#include <vector>

namespace microcuda {
namespace {

// The low bits stay clear, as in the addresses that bindings may take handles for.
constexpr unsigned indexShift = 4;
constexpr unsigned indexBits = 26;
constexpr uint64_t generationUnit = uint64_t{1} << (indexShift + indexBits);

// Each slot has its own lock, so threads that use different objects never meet.
struct Slot {
    cpu::SpinLock lock;
    uint64_t handle = 0; // the latest that was given out
    std::shared_ptr<Object> object;
};

class Registry {
public:
    static Registry &get() {
        static Registry &registry = *new Registry; // never destroyed: the host's destructors still make calls
        return registry;
    }

    Slot *slotOf(uint64_t handle) {
        const uint64_t index = handle % generationUnit >> indexShift;
        return index < slotCount.load(std::memory_order_acquire) ? &at(index) : nullptr;
    }

    // A handle that nothing has had before, in an empty slot.
    uint64_t nextHandle() {
        const std::scoped_lock guard(mutex);
        if (!retired.empty()) {
            const uint64_t handle = retired.back();
            retired.pop_back();
            return handle + generationUnit;
        }
        const uint64_t index = slotCount.load(std::memory_order_relaxed);
        require(index < uint64_t{1} << indexBits, CUDA_ERROR_OUT_OF_MEMORY);
        if (index % chunkSlots == 0)
            chunks[index / chunkSlots] = new Slot[chunkSlots];
        slotCount.store(index + 1, std::memory_order_release);
        return generationUnit + (index << indexShift);
    }

    void recycle(uint64_t handle) {
        const std::scoped_lock guard(mutex);
        retired.push_back(handle);
    }

    std::vector<std::shared_ptr<Object>> objectsOf(const Context &context) {
        std::vector<std::shared_ptr<Object>> objects;
        for (uint64_t index = 0; index < slotCount.load(std::memory_order_acquire); ++index) {
            Slot &slot = at(index);
            const std::scoped_lock guard(slot.lock);
            if (slot.object && slot.object->context == &context)
                objects.push_back(slot.object);
        }
        return objects;
    }

private:
    static constexpr uint64_t chunkSlots = 4096;

    Slot &at(uint64_t index) { return chunks[index / chunkSlots][index % chunkSlots]; }

    std::atomic<uint64_t> slotCount = 0;
    std::array<Slot *, (uint64_t{1} << indexBits) / chunkSlots> chunks; // left untouched until needed
    std::mutex mutex;
    std::vector<uint64_t> retired;
};

} // namespace

void Object::publish() {
    handleBits = Registry::get().nextHandle();
    Slot &slot = *Registry::get().slotOf(handleBits);
    const std::scoped_lock guard(slot.lock);
    slot.handle = handleBits;
    slot.object = shared_from_this();
}

std::shared_ptr<Object> Object::findAny(uint64_t handle, const std::type_info &type) {
    Slot *slot = Registry::get().slotOf(handle);
    if (!slot)
        return nullptr;
    const std::scoped_lock guard(slot->lock);
    const Object *object = slot->object.get();
    return slot->handle == handle && object && typeid(*object) == type ? slot->object : nullptr;
}

bool Object::retire() {
    std::shared_ptr<Object> self;
    if (Slot *slot = Registry::get().slotOf(handleBits)) {
        const std::scoped_lock guard(slot->lock);
        if (slot->handle == handleBits)
            self = std::move(slot->object);
    }
    if (!self)
        return false;
    Registry::get().recycle(handleBits);
    onRetire();
    return true;
}

void Object::retireAllOf(const Context &context) {
    for (const std::shared_ptr<Object> &object : Registry::get().objectsOf(context))
        object->retire();
}

} // namespace microcuda

#include "libcuda/core/reference.h"

#include <cstring>

namespace microcuda {
namespace {

// The setters take their values one at a time, so a state may make no sense, or name an array that is gone by now.
// Kernels read zeros from such a reference, as from one that is unbound.
std::shared_ptr<const sampling::Texture> textureFor(const TextureReference::State &state) try {
    if (!state.resource)
        return nullptr;
    CUDA_RESOURCE_DESC resource = *state.resource;
    if (resource.resType == CU_RESOURCE_TYPE_LINEAR)
        std::tie(resource.res.linear.format, resource.res.linear.numChannels) = std::tie(state.format, state.channels);
    else if (resource.resType == CU_RESOURCE_TYPE_PITCH2D)
        std::tie(resource.res.pitch2D.format, resource.res.pitch2D.numChannels) =
            std::tie(state.format, state.channels);
    TextureStorage storage(resource);
    storage.reinterpret(state.format, state.channels);
    return storage.sampledAs(state.sampling);
} catch (const Rejection &) {
    return nullptr;
}

} // namespace

ReferenceSlot::ReferenceSlot(std::shared_ptr<Module> module, const VariableDescription &variable)
    : module(std::move(module)), address(addressOf(this->module->data() + variable.offset)) {}

void ReferenceSlot::bind(std::shared_ptr<const void> descriptor) {
    const cpu::CommandPtr store = cpu::briefCommand([slot = *this, descriptor = std::move(descriptor)] {
        const CUdeviceptr handle = addressOf(descriptor.get());
        std::memcpy(pointerTo(slot.address), &handle, sizeof handle);
        *slot.bound = descriptor;
    });
    Context &context = *module->context;
    for (const cpu::CommandPtr &command : context.pendingWork(Context::Streams::All))
        store->follow(command);
    store->submit();
    if (!store->isDone())
        context.holdStreamsFor(store);
}

void TextureReference::rebind() {
    if (slot)
        slot->bind(textureFor(current));
}

void SurfaceReference::bind(Array &array) {
    require(array.descriptor.Flags & CUDA_ARRAY3D_SURFACE_LDST);
    const std::scoped_lock guard(mutex);
    slot->bind(describeSurface(array.shared()));
    current = array.handle();
}

} // namespace microcuda

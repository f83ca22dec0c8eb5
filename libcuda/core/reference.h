// The deprecated texture and surface references. A `.texref` or `.surfref` variable holds the handle of an object
// that is made anew whenever the reference changes, so kernels treat both alike.
#pragma once

#include "libcuda/core/module.h"
#include "libcuda/core/texture.h"

namespace microcuda {

// A reference's variable in an instance of a module.
class ReferenceSlot {
public:
    ReferenceSlot(std::shared_ptr<Module> module, const VariableDescription &variable);

    // Work that is queued already goes on seeing the old object. Null unbinds.
    void bind(std::shared_ptr<const void> descriptor);

    const std::shared_ptr<Module> module;
    const CUdeviceptr address;
    // What the variable points to now. Only commands change it, and those run in order.
    const std::shared_ptr<std::shared_ptr<const void>> bound = std::make_shared<std::shared_ptr<const void>>();
};

template <class Self, class Handle>
class Reference : public ObjectOf<Self, Handle> {
public:
    // NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): create() calls it
    explicit Reference(Context &context, std::optional<ReferenceSlot> slot = {})
        : Reference::ObjectOf(&context), slot(std::move(slot)) {}

    // The same object for every lookup of one variable.
    static std::shared_ptr<Self> in(Module &module, std::string_view name) {
        const VariableDescription *variable = findVariable(module.description(), name);
        require(variable && variable->space == Self::space, CUDA_ERROR_NOT_FOUND);
        ReferenceSlot slot(module.shared(), *variable);

        static std::mutex creation;
        const std::scoped_lock guard(creation);
        std::shared_ptr<Self> reference = AddressIndex<Self>::get().find(slot.address);
        if (!reference) {
            reference = Self::create(*module.context, slot);
            AddressIndex<Self>::get().add(slot.address, reference);
            module.adopt(reference);
        }
        return reference;
    }

    bool belongsToModule() const { return slot.has_value(); }

protected:
    std::mutex mutex;
    std::optional<ReferenceSlot> slot;

private:
    void onRetire() override {
        if (!slot)
            return;
        AddressIndex<Self>::get().remove(slot->address);
        this->context->keepForPendingWork(slot->bound);
    }
};

class TextureReference final : public Reference<TextureReference, CUtexref> {
public:
    static constexpr VariableSpace space = VariableSpace::TextureReference;

    struct State {
        // The formats in it are ignored.
        std::optional<CUDA_RESOURCE_DESC> resource;
        CUarray_format format = CU_AD_FORMAT_FLOAT;
        unsigned channels = 1;
        CUDA_TEXTURE_DESC sampling = {
            .addressMode = {CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_CLAMP}};

        // Rejects the call unless the reference is bound to that kind of resource.
        const CUDA_RESOURCE_DESC &boundTo(CUresourcetype type) const {
            require(resource && resource->resType == type);
            return *resource;
        }
    };

    using Reference::Reference;

    State state() {
        const std::scoped_lock guard(mutex);
        return current;
    }

    // Nothing changes if `edit` rejects the call.
    template <class Edit>
    void change(Edit edit) {
        const std::scoped_lock guard(mutex);
        State edited = current;
        edit(edited);
        current = edited;
        rebind();
    }

private:
    void rebind();

    State current;
};

class SurfaceReference final : public Reference<SurfaceReference, CUsurfref> {
public:
    static constexpr VariableSpace space = VariableSpace::SurfaceReference;

    using Reference::Reference;

    void bind(Array &array);
    CUarray array() const { return current; } // null if there is none

private:
    std::atomic<CUarray> current = nullptr;
};

} // namespace microcuda

// Texture and surface objects. Kernels use their handles, so unlike other handles those are addresses.
#pragma once

#include "libcuda/core/address_index.h"
#include "libcuda/core/array.h"
#include "libcuda/core/context.h"

namespace microcuda {

// Where a texture's texels are and how to read them, after the checks of a CUDA_RESOURCE_DESC.
class TextureStorage {
public:
    explicit TextureStorage(const CUDA_RESOURCE_DESC &resource);

    // The texels must be an array's.
    void narrowTo(const CUDA_RESOURCE_VIEW_DESC &view);
    // False, with nothing changed, if that is no format of the same texel size.
    bool reinterpret(CUarray_format format, unsigned channels);

    bool isArray() const { return firstLevel != nullptr; }
    unsigned axisCount() const;
    sampling::Shape shape() const { return source.shape; }

    // The result keeps an array's texels alive, as long as a kernel may read them.
    std::shared_ptr<const sampling::Texture> sampledAs(const CUDA_TEXTURE_DESC &sampling) const;

private:
    void useArrays(std::shared_ptr<const Object> owner, std::span<const std::shared_ptr<Array>> arrays);
    void useMemory(CUdeviceptr start, CUarray_format format, unsigned channels);

    sampling::TextureSource source;
    std::vector<sampling::Image> levels;
    unsigned texelBytes = 0;
    std::shared_ptr<const Object> owner;
    const Array *firstLevel = nullptr;
};

// The McSurface of an array, in device memory that the program may read.
std::shared_ptr<const McSurface> describeSurface(std::shared_ptr<Array> array);

// Programs destroy these objects straight after a launch, so queued work keeps what the handle points to.
template <class Self, class Descriptor>
class ImageObject : public ObjectOf<Self, unsigned long long, CUDA_ERROR_INVALID_VALUE> {
public:
    // NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): create() calls it
    ImageObject(Context &context, const CUDA_RESOURCE_DESC &resource, std::shared_ptr<const Descriptor> descriptor)
        : ImageObject::ObjectOf(&context), resource(resource), descriptor(std::move(descriptor)) {}

    static std::shared_ptr<Self> named(unsigned long long address) {
        std::shared_ptr<Self> object = AddressIndex<Self>::get().find(address);
        require(object);
        return object;
    }

    // Gives out the handle.
    unsigned long long expose() {
        AddressIndex<Self>::get().add(addressOf(descriptor.get()), this->shared());
        return addressOf(descriptor.get());
    }

    const CUDA_RESOURCE_DESC resource;

private:
    void onRetire() override {
        AddressIndex<Self>::get().remove(addressOf(descriptor.get()));
        this->context->keepForPendingWork(descriptor);
    }

    const std::shared_ptr<const Descriptor> descriptor;
};

class TextureObject final : public ImageObject<TextureObject, sampling::Texture> {
public:
    TextureObject(Context &context, const CUDA_RESOURCE_DESC &resource, const TextureStorage &storage,
                  const CUDA_TEXTURE_DESC &sampling, const CUDA_RESOURCE_VIEW_DESC &view)
        : ImageObject(context, resource, storage.sampledAs(sampling)), sampling(sampling), view(view) {}

    const CUDA_TEXTURE_DESC sampling;
    const CUDA_RESOURCE_VIEW_DESC view; // zeros if there is none
};

class SurfaceObject final : public ImageObject<SurfaceObject, McSurface> {
public:
    using ImageObject::ImageObject;
};

} // namespace microcuda

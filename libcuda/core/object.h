// Everything that the API names by a handle.
//
// A handle is a slot number and a generation, never an address. So null, stale, made-up and wrong-kind handles are
// all told from good ones without being dereferenced.
#pragma once

#include "libcuda/core/cuda_api.h"

#include <bit>
#include <cstdint>
#include <memory>
#include <typeinfo>

namespace microcuda {

class Context;

class Object : public std::enable_shared_from_this<Object> {
public:
    // An object with a context is retired with it.
    explicit Object(Context *context = nullptr) : context(context) {}
    Object(const Object &) = delete;
    virtual ~Object() = default;

    // Makes the handle stale. The object lives on while calls or queued work use it. False if it was stale already.
    bool retire();

    static void retireAllOf(const Context &context);

    Context *const context;

protected:
    // Runs once, after the handle has gone stale.
    virtual void onRetire() {}

    static std::shared_ptr<Object> findAny(uint64_t handle, const std::type_info &type);
    void publish();

    uint64_t handleBits = 0;
};

// The base of a final class `Self`, whose handles have type `H` and give `invalid` when they are bad.
template <class Self, class H, CUresult invalid = CUDA_ERROR_INVALID_HANDLE>
class ObjectOf : public Object { // NOLINT(bugprone-crtp-constructor-accessibility)
public:
    using Handle = H;
    using Object::Object;

    // Makes an object and gives it a handle, which keeps it alive until retire().
    template <class... Arguments>
    static std::shared_ptr<Self> create(Arguments &&...arguments) {
        auto object = std::make_shared<Self>(std::forward<Arguments>(arguments)...);
        object->publish();
        return object;
    }

    // Null for a bad handle.
    static std::shared_ptr<Self> find(Handle handle) {
        return std::static_pointer_cast<Self>(findAny(std::bit_cast<uint64_t>(handle), typeid(Self)));
    }

    static std::shared_ptr<Self> get(Handle handle, CUresult code = invalid) {
        std::shared_ptr<Self> object = find(handle);
        require(object, code);
        return object;
    }

    Handle handle() const { return std::bit_cast<Handle>(handleBits); }
    std::shared_ptr<Self> shared() { return std::static_pointer_cast<Self>(shared_from_this()); }

    // Of two threads that destroy one object, one gets an error.
    void destroy() { require(retire(), invalid); }
};

} // namespace microcuda

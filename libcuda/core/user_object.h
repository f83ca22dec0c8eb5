// An application's resource whose life graphs can extend.
#pragma once

#include "libcuda/core/object.h"
#include "libcuda/cpu/command.h"

#include <atomic>

namespace microcuda {

class UserObject final : public ObjectOf<UserObject, CUuserObject, CUDA_ERROR_INVALID_VALUE> {
public:
    UserObject(void *resource, CUhostFn destructor, unsigned references);

    void retain(uint64_t count) { references += count; }
    // The last release has the destructor called on a host function's thread. False if there are fewer references.
    bool release(uint64_t count);

private:
    std::atomic<uint64_t> references;
    const cpu::CommandPtr destruction;
};

// References to one object, which a graph, an executable graph or a launch owns. A copy takes as many again.
class UserReferences {
public:
    explicit UserReferences(std::shared_ptr<UserObject> object) : object(std::move(object)) {}
    UserReferences(const UserReferences &other) : object(other.object), count(other.count) { object->retain(count); }
    UserReferences &operator=(const UserReferences &) = delete;
    ~UserReferences() { object->release(count); }

    const std::shared_ptr<UserObject> object;
    uint64_t count = 0;
};

} // namespace microcuda

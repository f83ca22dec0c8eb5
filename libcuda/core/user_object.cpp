#include "libcuda/core/user_object.h"

#include "libcuda/cpu/host_threads.h"

namespace microcuda {

UserObject::UserObject(void *resource, CUhostFn destructor, unsigned references)
    : references(references), destruction(cpu::hostCommand([=] { destructor(resource); })) {}

bool UserObject::release(uint64_t count) {
    uint64_t held = references;
    do {
        if (count > held)
            return false;
    } while (!references.compare_exchange_weak(held, held - count));
    if (held == count && retire())
        destruction->submit();
    return true;
}

} // namespace microcuda

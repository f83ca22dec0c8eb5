// Finds the objects of one kind that are known by a device address.
#pragma once

#include "libcuda/core/cuda_api.h"

#include <memory>
#include <mutex>
#include <unordered_map>

namespace microcuda {

template <class T>
class AddressIndex {
public:
    static AddressIndex &get() {
        static AddressIndex &index = *new AddressIndex; // never destroyed: the host's destructors still make calls
        return index;
    }

    // Null if there is none.
    std::shared_ptr<T> find(CUdeviceptr address) {
        const std::scoped_lock guard(mutex);
        const auto found = objects.find(address);
        return found != objects.end() ? found->second.lock() : nullptr;
    }

    void add(CUdeviceptr address, const std::shared_ptr<T> &object) {
        const std::scoped_lock guard(mutex);
        objects[address] = object;
    }

    void remove(CUdeviceptr address) {
        const std::scoped_lock guard(mutex);
        objects.erase(address);
    }

private:
    std::mutex mutex;
    std::unordered_map<CUdeviceptr, std::weak_ptr<T>> objects;
};

} // namespace microcuda

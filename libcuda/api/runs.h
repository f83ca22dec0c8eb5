// How the batch calls give a value to each member: values[i] applies from member firsts[i] up to firsts[i + 1].
#pragma once

#include "libcuda/core/cuda_api.h"

#include <algorithm>
#include <functional>
#include <span>

namespace microcuda::api {

template <class Value>
class RunsOf {
public:
    RunsOf(const Value *values, const size_t *starts, size_t runs, size_t members)
        : values(values), firsts(starts, runs) {
        require(values && starts && runs != 0 && firsts.front() == 0 && firsts.back() < members);
        require(std::ranges::adjacent_find(firsts, std::greater_equal()) == firsts.end());
    }

    const Value &operator[](size_t member) const {
        return values[std::ranges::upper_bound(firsts, member) - firsts.begin() - 1];
    }

private:
    const Value *values;
    std::span<const size_t> firsts;
};

} // namespace microcuda::api

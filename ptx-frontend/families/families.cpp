// The list of instruction families, in the order of the coverage page.
#include "ptx-frontend/form.h"

#include <array>

namespace microcuda::ptx {

// clang-format off
#define MICROCUDA_FAMILIES(X) \
    X(integerFamily) \
    X(carryFamily) \
    X(bitsFamily) \
    X(floatFamily) \
    X(halfFamily) \
    X(compareFamily) \
    X(convertFamily) \
    X(videoFamily) \
    X(mmaFamily) \
    X(wmmaFamily) \
    X(moveFamily) \
    X(memoryFamily) \
    X(atomicFamily) \
    X(asynchronousFamily) \
    X(controlFamily) \
    X(barrierFamily) \
    X(warpFamily) \
    X(imageFamily) \
    /* one line for each file */
// clang-format on

#define MICROCUDA_DECLARE(name) extern const Family name;
MICROCUDA_FAMILIES(MICROCUDA_DECLARE)

std::span<const Family *const> families() {
#define MICROCUDA_ADDRESS(name) &(name),
    static constexpr std::array all = {MICROCUDA_FAMILIES(MICROCUDA_ADDRESS)};
    return all;
}

} // namespace microcuda::ptx

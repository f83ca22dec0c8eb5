// Whether this process runs under the checker. It is decided once, since memory is laid out differently.
#pragma once

#include "support/settings.h"

namespace microcuda::check {

inline bool isOn() {
    static const bool on = setting("CHECK").value_or("0") != "0";
    return on;
}

} // namespace microcuda::check

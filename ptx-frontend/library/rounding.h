// PTX's rounding modes, as lowerings pass them to the device library.
#pragma once

namespace microcuda::ptx {

enum class Rounding : unsigned { Nearest, Zero, Down, Up };

} // namespace microcuda::ptx

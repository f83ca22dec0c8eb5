// Fatbins, and the compressed PTX and cubins in them.
#include "tests/fuzz/image.h"

void microcuda::fuzz(std::string_view input) {
    if (kindOf(input) == ImageKind::Fatbin)
        readImage(input);
}

// Cubins, and the link containers that have their form.
#include "tests/fuzz/image.h"

void microcuda::fuzz(std::string_view input) {
    if (kindOf(input) == ImageKind::Cubin)
        readImage(input);
}

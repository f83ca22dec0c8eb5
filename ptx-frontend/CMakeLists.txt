add_subdirectory(library)

add_library(microcuda-ptx-frontend STATIC
    device_library.cpp
    finish_arithmetic.cpp
    float_formats.cpp
    float_operation.cpp
    fusion.cpp
    thread_ir.cpp
    type.cpp
    value.cpp

    families/families.cpp
    families/bits.cpp
    families/carry.cpp
    families/compare.cpp
    families/convert.cpp
    families/float.cpp
    families/integer.cpp
    families/matrix.cpp
    families/mma.cpp
    families/video.cpp
    families/wmma.cpp
    families/image.cpp
    families/warp.cpp
)
target_link_libraries(microcuda-ptx-frontend PUBLIC microcuda-support microcuda-llvm PRIVATE microcuda-device-library)

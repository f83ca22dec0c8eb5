add_library(microcuda-ptx-frontend STATIC
    thread_ir.cpp
    type.cpp
    value.cpp

    families/families.cpp
    families/warp.cpp
)
target_link_libraries(microcuda-ptx-frontend PUBLIC microcuda-support microcuda-llvm)

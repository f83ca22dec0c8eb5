# The device library. Its sources are freestanding, and export `extern "C"` functions named mc_*. They are compiled
# for NVPTX because that target keeps scalars as they are, splits no argument and prefers selects to branches.
add_library(microcuda-device-bitcode OBJECT
    formats.cpp
    fused.cpp
    integer.cpp
    rounding.cpp
    transcendental.cpp
)
set_target_properties(microcuda-device-bitcode PROPERTIES
    COMPILE_OPTIONS "--target=nvptx64;-emit-llvm;-O2;-g0;-fno-sanitize=all;-ffreestanding;-fno-exceptions;\
-ffp-contract=off;-fno-math-errno;-fno-vectorize;-fno-slp-vectorize;-fno-jump-tables;-Wall;-Wextra;-Werror"
    POSITION_INDEPENDENT_CODE OFF
    CXX_VISIBILITY_PRESET default
)

find_program(MICROCUDA_LLVM_LINK NAMES llvm-link-22 llvm-link REQUIRED)
add_custom_command(OUTPUT library.bc
    COMMAND ${MICROCUDA_LLVM_LINK} $<TARGET_OBJECTS:microcuda-device-bitcode> -o library.bc
    DEPENDS microcuda-device-bitcode $<TARGET_OBJECTS:microcuda-device-bitcode>
    COMMAND_EXPAND_LISTS VERBATIM
)

add_library(microcuda-device-library STATIC embed.S)
target_include_directories(microcuda-device-library PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# The C compiler assembles it, so the project needs no third language.
set_source_files_properties(embed.S PROPERTIES
    LANGUAGE C COMPILE_OPTIONS "-xassembler-with-cpp" OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/library.bc)

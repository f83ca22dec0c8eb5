add_library(microcuda-sampling STATIC sampler.cpp texel_format.cpp)
target_link_libraries(microcuda-sampling PRIVATE microcuda-cuda-headers)

# The vector routines for one CpuTarget. No multiplication may be fused, or results would differ between targets.
function(microcuda_sampling_routines target)
    add_library(microcuda-sampling-${target} OBJECT general_fetch.cpp plain_fetch.cpp surface_access.cpp)
    target_compile_definitions(microcuda-sampling-${target} PRIVATE MICROCUDA_SAMPLING_TARGET=${target})
    target_compile_options(microcuda-sampling-${target} PRIVATE -ffp-contract=off -fno-math-errno -Wno-psabi ${ARGN})
    target_sources(microcuda-sampling PRIVATE $<TARGET_OBJECTS:microcuda-sampling-${target}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    microcuda_sampling_routines(X86V2 -march=x86-64-v2)
    microcuda_sampling_routines(X86V3 -march=x86-64-v3)
    microcuda_sampling_routines(X86V4 -march=x86-64-v4 -mprefer-vector-width=512)
else()
    microcuda_sampling_routines(AArch64)
endif()

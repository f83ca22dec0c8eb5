set(sources
    array.cpp channel_format.cpp context.cpp copy.cpp copy_description.cpp device.cpp error.cpp graph.cpp launch.cpp
    memory.cpp registry.cpp stream.cpp texture.cpp)

add_custom_command(
    OUTPUT entry_points.h exports.cpp
    COMMAND ${MICROCUDA_PYTHON} generate.py ${MICROCUDA_CUDA_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR} ${sources}
    DEPENDS generate.py ${sources}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)

add_library(microcuda-runtime SHARED ${sources} ${CMAKE_CURRENT_BINARY_DIR}/exports.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/exports.cpp
    PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)
set_target_properties(microcuda-runtime PROPERTIES
    OUTPUT_NAME cudart
    SOVERSION 13
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(microcuda-runtime PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(microcuda-runtime PRIVATE microcuda-driver microcuda-cuda-headers microcuda-support)
# nodelete: the primary contexts stay retained, and an exit handler stays registered, for the life of the process.
target_link_options(microcuda-runtime PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-Bsymbolic LINKER:-z,defs LINKER:-z,nodelete)

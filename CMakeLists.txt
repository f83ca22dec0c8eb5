cmake_minimum_required(VERSION 3.25)
project(MicroCUDA VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Assertions would abort someone else's process, and what we test must be what we ship: one set of flags.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
add_link_options(-fuse-ld=lld LINKER:--gc-sections)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

enable_testing()
add_subdirectory(third_party)

# Each layer uses only those listed before it.
add_subdirectory(support)
add_subdirectory(ptx-frontend)
add_subdirectory(pack)
add_subdirectory(codegen)
add_subdirectory(codegen/plugin)
add_subdirectory(libcuda/loader)
add_subdirectory(libcuda/sampling)
add_subdirectory(libcuda)

add_subdirectory(pack-builder)
add_subdirectory(libcudart)
add_subdirectory(cli)

add_subdirectory(examples)
add_subdirectory(tests)

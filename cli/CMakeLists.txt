add_executable(microcuda
  check.cpp
  child.cpp
  compare.cpp
  element_type.cpp
  info.cpp
  kernel_argument.cpp
  launch.cpp
  main.cpp
  npy.cpp
  pack_build.cpp
  pack_inspect.cpp
  pack_sign.cpp
  pack_verify.cpp
  run.cpp
  signature.cpp
  snapshot.cpp
  snapshot_format.cpp
  snapshot_values.cpp
)
target_compile_definitions(microcuda PRIVATE MICROCUDA_RELEASE="${PROJECT_VERSION}"
                                             MICROCUDA_CUDA_ROOT="${MICROCUDA_CUDA_ROOT}")
target_link_libraries(microcuda PRIVATE microcuda-pack-builder microcuda-cuda-headers nlohmann_json::nlohmann_json)
# Optimising these would take longer than all the time they will ever run.
set_source_files_properties(main.cpp pack_inspect.cpp snapshot_format.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_library(microcuda-audit MODULE audit.cpp)
target_compile_options(microcuda-audit PRIVATE -fno-builtin -fno-exceptions -fno-stack-protector -fno-sanitize=all)
target_link_options(microcuda-audit PRIVATE -nostdlib -fno-sanitize=all LINKER:--no-undefined)
add_dependencies(microcuda microcuda-audit)

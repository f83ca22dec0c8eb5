add_library(microcuda-pack STATIC
  api_profile.cpp
  check_report.cpp
  code_object.cpp
  compression.cpp
  elf.cpp
  fatbin.cpp
  gpu_target.cpp
  hashes.cpp
  host_binary.cpp
  image.cpp
  manifest.cpp
  recording.cpp
  signature.cpp
  switches.cpp
  target.cpp
  verified_pack.cpp
)
target_link_libraries(microcuda-pack
  PUBLIC microcuda-support
  PRIVATE microcuda-lz4 microcuda-sodium microcuda-xxhash microcuda-zstd nlohmann_json::nlohmann_json)

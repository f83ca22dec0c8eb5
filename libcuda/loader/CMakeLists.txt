add_library(microcuda-loader STATIC disk_cache.cpp loader.cpp open_mode.cpp override_file.cpp sealed_mode.cpp shared_object.cpp)
target_link_libraries(microcuda-loader PUBLIC microcuda-compiler-client microcuda-pack)

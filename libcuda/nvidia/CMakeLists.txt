add_library(microcuda-nvidia STATIC
    backend.cpp override.cpp override_file.cpp prepared_results.cpp sealed_code.cpp vendor.cpp)
target_link_libraries(microcuda-nvidia PUBLIC microcuda-loader microcuda-cuda-headers)

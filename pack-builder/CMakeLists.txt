add_library(microcuda-pack-builder STATIC builder.cpp gpu_code.cpp inputs.cpp overrides.cpp profiles.cpp writer.cpp)
target_link_libraries(microcuda-pack-builder PUBLIC microcuda-loader microcuda-nvidia Threads::Threads)

add_library(microcuda-pack-builder STATIC builder.cpp inputs.cpp profiles.cpp writer.cpp)
target_link_libraries(microcuda-pack-builder PUBLIC microcuda-loader Threads::Threads)

add_library(microcuda-support STATIC cxx_name.cpp files.cpp installation.cpp log.cpp memory_file.cpp resources.cpp
            scratch_folder.cpp settings.cpp text.cpp)
target_link_libraries(microcuda-support PUBLIC microcuda-fmt)

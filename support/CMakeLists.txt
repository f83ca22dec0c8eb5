add_library(microcuda-support STATIC log.cpp settings.cpp)
target_link_libraries(microcuda-support PUBLIC microcuda-fmt)

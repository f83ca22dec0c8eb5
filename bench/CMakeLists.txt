# make_driver_bench.sh links this. It is compiled here so that it keeps building, and is linted with the right flags.
add_library(microcuda-bench-scale OBJECT scale.c)
target_link_libraries(microcuda-bench-scale PRIVATE microcuda-cuda-headers)

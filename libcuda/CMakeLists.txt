set(api_sources
    api/array.cpp
    api/capture.cpp
    api/context.cpp
    api/copy.cpp
    api/device.cpp
    api/dispatch.cpp
    api/error_log.cpp
    api/errors.cpp
    api/forward/graphs.cpp
    api/forward/launches.cpp
    api/forward/loading.cpp
    api/forward/origins.cpp
    api/forward/routes.cpp
    api/forward/writes.cpp
    api/function.cpp
    api/graph.cpp
    api/graph_node.cpp
    api/init.cpp
    api/jit_options.cpp
    api/launch.cpp
    api/managed.cpp
    api/memory.cpp
    api/module.cpp
    api/pointer.cpp
    api/pool.cpp
    api/reference.cpp
    api/stream.cpp
    api/texture.cpp
    api/virtual_memory.cpp
)
set(core_sources
    core/array.cpp
    core/capture.cpp
    core/condition.cpp
    core/context.cpp
    core/device.cpp
    core/executable.cpp
    core/graph.cpp
    core/graph_dot.cpp
    core/graph_memory.cpp
    core/launch.cpp
    core/launch_attributes.cpp
    core/memory.cpp
    core/module.cpp
    core/object.cpp
    core/operation.cpp
    core/override.cpp
    core/plan.cpp
    core/pool.cpp
    core/reference.cpp
    core/stream.cpp
    core/texture.cpp
    core/transfer.cpp
    core/user_object.cpp
    core/virtual_memory.cpp
)
set(check_sources
    check/block_checker.cpp
    check/findings.cpp
    check/isolation.cpp
    check/meetings.cpp
    check/regions.cpp
    check/services.cpp
    check/shared_history.cpp
)
set(cpu_sources
    cpu/command.cpp
    cpu/device_printf.cpp
    cpu/fault.cpp
    cpu/host_threads.cpp
    cpu/kernel_job.cpp
    cpu/machine.cpp
    cpu/override_job.cpp
    cpu/pages.cpp
    cpu/prepared_results.cpp
    cpu/services.cpp
    cpu/transfer.cpp
    cpu/warp_scheduler.cpp
    cpu/workers.cpp
)

set(generate ${MICROCUDA_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/generate_entry_points.py)
add_custom_command(
    OUTPUT exports.cpp
    COMMAND ${generate} boundary ${MICROCUDA_CUDA_INCLUDE_DIR} exports.cpp
    DEPENDS generate_entry_points.py ${api_sources}
    VERBATIM)
add_custom_target(api-coverage
    COMMAND ${generate} coverage ${MICROCUDA_CUDA_INCLUDE_DIR} ${PROJECT_SOURCE_DIR}/docs/api-coverage.md
    VERBATIM)

set(sources ${api_sources} ${core_sources} ${check_sources} ${cpu_sources} snapshot/capture.cpp ${CMAKE_CURRENT_BINARY_DIR}/exports.cpp)
set(libraries microcuda-loader microcuda-nvidia microcuda-sampling microcuda-cuda-headers Threads::Threads)

add_library(microcuda-driver SHARED ${sources})
set_target_properties(microcuda-driver PROPERTIES
    OUTPUT_NAME cuda
    SOVERSION 1
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(microcuda-driver PRIVATE ${libraries})
# nodelete: our threads and signal handlers outlive a dlclose().
target_link_options(microcuda-driver PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    LINKER:-Bsymbolic,--exclude-libs,ALL,-z,defs,-z,nodelete)

# The same code under ThreadSanitizer, which only `scripts/test --full` builds.
# It must see all code whose local statics the threads share, or it takes their initialisation for a race.
get_target_property(loader_sources microcuda-loader SOURCES)
list(TRANSFORM loader_sources PREPEND loader/)
add_library(microcuda-driver-tsan STATIC EXCLUDE_FROM_ALL
    ${sources} ${loader_sources} ${PROJECT_SOURCE_DIR}/pack/target.cpp)
set_target_properties(microcuda-driver-tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(microcuda-driver-tsan PRIVATE ${libraries})
target_compile_options(microcuda-driver-tsan PUBLIC -fsanitize=thread -O0 -gline-tables-only)
target_link_options(microcuda-driver-tsan PUBLIC -fsanitize=thread)

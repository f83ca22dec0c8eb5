# Programs that the driver has to live in. tests/integration/test_driver_hosting.py runs them.
function(microcuda_test_host name source driver)
  add_executable(${name} ${ARGN} ${source})
  target_link_libraries(${name} PRIVATE ${driver} microcuda-cuda-headers Threads::Threads)
  target_compile_definitions(${name} PRIVATE KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels.ptx")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
endfunction()

microcuda_test_host(host-endurance endurance.cpp microcuda-driver)
microcuda_test_host(host-scenarios scenarios.cpp microcuda-driver)
microcuda_test_host(host-stress stress.cpp microcuda-driver)
microcuda_test_host(host-stress-tsan stress.cpp microcuda-driver-tsan EXCLUDE_FROM_ALL)
set_target_properties(host-stress-tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# It has our name, as NVIDIA's library has.
add_library(stand-in-vendor SHARED stand_in_vendor.cpp)
target_link_libraries(stand-in-vendor PRIVATE microcuda-cuda-headers)
target_link_options(stand-in-vendor PRIVATE LINKER:-Bsymbolic)
set_target_properties(stand-in-vendor PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/vendor)

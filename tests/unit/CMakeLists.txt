find_package(GTest REQUIRED)

# microcuda_unit_test(NAME SOURCES file... LIBRARIES target...) makes build/tests/NAME-test, which ctest runs.
function(microcuda_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
  add_executable(${name}-test ${test_SOURCES})
  target_link_libraries(${name}-test PRIVATE ${test_LIBRARIES} GTest::gmock_main)
  target_compile_options(${name}-test PRIVATE -O0) # test bodies compile several times faster
  set_target_properties(${name}-test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name}-test)
endfunction()
microcuda_unit_test(sampler SOURCES sampler_test.cpp LIBRARIES microcuda-sampling microcuda-pack microcuda-cuda-headers)
microcuda_unit_test(ptx SOURCES ptx_test.cpp LIBRARIES microcuda-ptx-frontend)
target_compile_definitions(ptx-test PRIVATE MICROCUDA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

microcuda_unit_test(pack SOURCES pack_test.cpp LIBRARIES microcuda-pack-builder)
target_compile_definitions(pack-test PRIVATE SAMPLE_FATBIN="${CMAKE_BINARY_DIR}/examples/scene.fatbin")
microcuda_unit_test(shape SOURCES shape_test.cpp LIBRARIES microcuda-codegen microcuda-llvm)
microcuda_unit_test(resources SOURCES resources_test.cpp LIBRARIES microcuda-support)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_custom_command(
  OUTPUT scene.fatbin scene_fatbin.h
  COMMAND ${MICROCUDA_NVCC} -O3 -arch=sm_89 -fatbin ${CMAKE_CURRENT_SOURCE_DIR}/render/scene.cu -o scene.fatbin
  COMMAND ${MICROCUDA_CUDA_ROOT}/bin/bin2c --const --static --type longlong --name sceneFatbin scene.fatbin > scene_fatbin.h
  DEPENDS render/scene.cu)
add_executable(render render/render.cpp scene_fatbin.h)
target_include_directories(render PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(render PRIVATE microcuda-driver microcuda-cuda-headers)
set_target_properties(render PROPERTIES BUILD_RPATH $ORIGIN) # for examples/ship

add_library(sgemm_naive MODULE override/sgemm_naive.c)
set_target_properties(sgemm_naive PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/native)

# A project of its own, built against an installed MicroCUDA. docs/clusters.md walks through it.
cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES 89)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
project(Halo LANGUAGES CXX CUDA)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED)
find_package(MicroCUDA REQUIRED)

add_executable(halo halo.cu)
target_link_libraries(halo PRIVATE MPI::MPI_CXX)
microcuda_add_pack(halo BLOCKS 32,8)

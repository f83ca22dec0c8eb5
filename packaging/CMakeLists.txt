# What `cmake --install`, CPack and the wheel hold. docs/installing.md shows the tree.

# No dynamic loader searches this folder unless told to, so a real driver keeps its place. The command finds it
# relative to itself; see support/installation.h.
set(libraries lib/microcuda)
set(documents share/doc/microcuda)
set(cmake_package lib/cmake/MicroCUDA)

# The notices of the libraries that are linked in come from the packages that supplied them.
function(install_notices component)
  set(destination ${documents}-${component})
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${destination} RENAME copyright COMPONENT ${component})
  foreach(package IN LISTS ARGN)
    string(REGEX REPLACE "-dev$" "" name ${package})
    file(REAL_PATH ${CMAKE_SYSROOT}/usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} DESTINATION ${destination}/notices RENAME ${name} COMPONENT ${component})
  endforeach()
endfunction()

function(install_library target exported_name)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${exported_name})
  if(NOT SKBUILD)
    install(TARGETS ${target} EXPORT MicroCUDA LIBRARY DESTINATION ${libraries} COMPONENT runtime)
    return()
  endif()
  # A wheel cannot hold the link libNAME.so, and a copy would be a second instance. An empty library that needs the
  # real one gives dlopen and dlsym what the link would.
  install(TARGETS ${target} EXPORT MicroCUDA LIBRARY DESTINATION ${libraries} COMPONENT runtime NAMELINK_SKIP)
  file(CONFIGURE OUTPUT empty.c CONTENT "")
  add_library(${target}-link MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
  target_link_libraries(${target}-link PRIVATE ${target})
  set_target_properties(${target}-link PROPERTIES
    OUTPUT_NAME $<TARGET_PROPERTY:${target},OUTPUT_NAME> LIBRARY_OUTPUT_DIRECTORY links INSTALL_RPATH $ORIGIN)
  install(TARGETS ${target}-link DESTINATION ${libraries} COMPONENT runtime)
endfunction()

# To leave room for another search path, CMake would pad the built one with an empty entry: the working directory.
set_target_properties(microcuda-runtime PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
install_library(microcuda-driver cuda_driver)
install_library(microcuda-runtime cudart)
install_notices(runtime libfmt-dev liblz4-dev libsodium-dev libxxhash-dev libzstd-dev nlohmann-json3-dev)

# Only `--component system-driver` puts the libraries where every program finds them.
install(SCRIPT system_driver.cmake COMPONENT system-driver EXCLUDE_FROM_ALL)

set(CPACK_COMPONENTS_ALL runtime)
if(MICROCUDA_COMPILER)
  list(APPEND CPACK_COMPONENTS_ALL tools)
  set_target_properties(microcuda-compiler PROPERTIES
    EXPORT_NAME compiler INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS microcuda EXPORT MicroCUDA DESTINATION bin COMPONENT tools)
  install(TARGETS microcuda-compiler EXPORT MicroCUDA DESTINATION ${libraries} COMPONENT tools)
  install(TARGETS microcuda-audit DESTINATION ${libraries} COMPONENT tools)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/microcuda DESTINATION include COMPONENT tools)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${documents}-tools/manual COMPONENT tools)
  install_notices(tools libcli11-dev llvm-22-dev)
  # LLVM's notice refers to this text.
  install(FILES /usr/share/common-licenses/Apache-2.0 DESTINATION ${documents}-tools/notices COMPONENT tools)

  add_library(microcuda-headers INTERFACE)
  set_target_properties(microcuda-headers PROPERTIES EXPORT_NAME headers)
  install(TARGETS microcuda-headers EXPORT MicroCUDA INCLUDES DESTINATION include)

  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(MicroCUDAConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
  install(EXPORT MicroCUDA NAMESPACE MicroCUDA:: FILE MicroCUDATargets.cmake DESTINATION ${cmake_package}
          COMPONENT tools)
  install(FILES MicroCUDAConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/MicroCUDAConfigVersion.cmake
          DESTINATION ${cmake_package} COMPONENT tools)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The MicroCUDA authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "libcuda.so.1 and libcudart.so.13, in /usr/${libraries}. Alone, they run packs.")
set(CPACK_DEBIAN_TOOLS_DESCRIPTION "The microcuda command, the compiler, the CMake package and the manual.")
# dpkg-shlibdeps would miss LLVM, which the plug-in reaches through a link.
set(CPACK_DEBIAN_RUNTIME_PACKAGE_DEPENDS "libc6 (>= 2.36), libgcc-s1, libstdc++6 (>= 12)")
set(CPACK_DEBIAN_TOOLS_PACKAGE_DEPENDS "microcuda-runtime (= ${PROJECT_VERSION}), libllvm22, zlib1g")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64) # CPack would name the building machine's
endif()
include(CPack)

add_compile_definitions(MICROCUDA_RELEASE="${PROJECT_VERSION}")

# What a caller links in order to open the plug-in. It needs no LLVM.
add_library(microcuda-compiler-client STATIC open.cpp)
target_compile_definitions(microcuda-compiler-client PRIVATE MICROCUDA_PLUGIN_FILE="libmicrocuda-compiler.so")
target_link_libraries(microcuda-compiler-client PUBLIC microcuda-pack)

if(MICROCUDA_COMPILER)
  add_library(microcuda-compiler MODULE lld.cpp llvm_use.cpp nvptx.cpp orc.cpp plugin.cpp)
  target_link_libraries(microcuda-compiler PRIVATE microcuda-codegen microcuda-ptx-frontend microcuda-lld)
  target_link_options(microcuda-compiler PRIVATE LINKER:--build-id,--no-undefined,--exclude-libs,ALL,-Bsymbolic)
endif()

# The fuzzers, and what the `sanitize` preset changes. scripts/test-sanitized builds and runs them.

# microcuda_fuzzer(NAME LIBRARY...). Every build knows these, so that clang-tidy sees them.
function(microcuda_fuzzer name)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(fuzz-${name} PRIVATE ${ARGN})
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer -static-libsan)
  set_target_properties(fuzz-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
  set(fuzzers ${fuzzers} fuzz-${name} PARENT_SCOPE)
endfunction()

foreach(name code_object cubin executable fatbin manifest recording)
  microcuda_fuzzer(${name} microcuda-pack)
endforeach()
microcuda_fuzzer(ptx microcuda-ptx-frontend)
set(snapshot_readers compare.cpp element_type.cpp npy.cpp snapshot_format.cpp)
list(TRANSFORM snapshot_readers PREPEND ${PROJECT_SOURCE_DIR}/cli/)
add_library(microcuda-snapshot-readers STATIC EXCLUDE_FROM_ALL ${snapshot_readers})
set_target_properties(microcuda-snapshot-readers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(microcuda-snapshot-readers PRIVATE microcuda-support nlohmann_json::nlohmann_json)
microcuda_fuzzer(snapshot microcuda-snapshot-readers)

if(NOT MICROCUDA_SANITIZE)
  return()
endif()

# The other targets keep the usual flags, so ccache already has them. Instrumented code would take several times as
# long to optimise.
set(parsers microcuda-support microcuda-pack microcuda-ptx-frontend microcuda-snapshot-readers ${fuzzers})
set(driver microcuda-loader microcuda-driver microcuda-sampling host-stress)
add_custom_target(sanitized DEPENDS ${parsers} ${driver} microcuda-compiler)
foreach(target ${parsers} ${driver})
  target_compile_options(${target} PRIVATE
    -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all -gline-tables-only -O0)
  target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
endforeach()
# Callers pass any number as one of cuda.h's C enumerations, which is sound without -fstrict-enums.
target_compile_options(microcuda-driver PRIVATE -fno-sanitize=enum)
target_compile_options(microcuda-sampling PRIVATE -fno-sanitize=enum)
target_precompile_headers(microcuda-ptx-frontend PRIVATE <llvm/IR/IRBuilder.h> <fmt/core.h>)
foreach(target ${parsers})
  target_compile_options(${target} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp
    -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/unguided.txt)
endforeach()

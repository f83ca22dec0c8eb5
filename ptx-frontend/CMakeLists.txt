add_subdirectory(library)

add_library(microcuda-ptx-frontend STATIC
    coverage.cpp
    device_library.cpp
    finish_arithmetic.cpp
    float_formats.cpp
    float_operation.cpp
    fusion.cpp
    frontend.cpp
    linker.cpp
    thread_ir.cpp
    type.cpp
    value.cpp

    syntax/body_parser.cpp
    syntax/constant.cpp
    syntax/declaration.cpp
    syntax/form_table.cpp
    syntax/instruction.cpp
    syntax/lexer.cpp
    syntax/module_parser.cpp
    syntax/operand_check.cpp
    syntax/operand_parser.cpp
    syntax/scopes.cpp

    lowering/calling_convention.cpp
    lowering/emitter.cpp
    lowering/function_lowering.cpp
    lowering/marking.cpp
    lowering/memory_access.cpp
    lowering/register_file.cpp
    lowering/special_registers.cpp
    lowering/system_calls.cpp

    families/families.cpp
    families/asynchronous.cpp
    families/atomic.cpp
    families/barrier.cpp
    families/control.cpp
    families/memory.cpp
    families/move.cpp
    families/bits.cpp
    families/carry.cpp
    families/compare.cpp
    families/convert.cpp
    families/float.cpp
    families/integer.cpp
    families/matrix.cpp
    families/mma.cpp
    families/video.cpp
    families/wmma.cpp
    families/image.cpp
    families/warp.cpp
)
target_link_libraries(microcuda-ptx-frontend PUBLIC microcuda-support microcuda-llvm PRIVATE microcuda-device-library)

# What find_package(MicroCUDA) gives: the MicroCUDA:: targets and microcuda_add_pack(). See installing.md in the manual.
cmake_policy(VERSION 3.20...3.25)
include("${CMAKE_CURRENT_LIST_DIR}/MicroCUDATargets.cmake")

# microcuda_add_pack(TARGET [OUTPUT folder] [INPUTS input...] [TARGETS level...] [BLOCKS shape...] [NATIVE override...]
#                    [KEY file] [OPTIONS option...])
#
# Adds TARGET-pack to the default build. It seals the kernels inside TARGET, or else those of the inputs.
function(microcuda_add_pack target)
  cmake_parse_arguments(PARSE_ARGV 1 pack "" "OUTPUT;KEY" "INPUTS;TARGETS;BLOCKS;NATIVE;OPTIONS")
  if(NOT TARGET ${target})
    message(FATAL_ERROR "microcuda_add_pack: ${target} is not a target; call this after the command that adds it")
  endif()
  if(DEFINED pack_UNPARSED_ARGUMENTS OR DEFINED pack_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "microcuda_add_pack: unknown or empty: ${pack_UNPARSED_ARGUMENTS} ${pack_KEYWORDS_MISSING_VALUES}")
  endif()
  if(NOT DEFINED pack_INPUTS)
    set(pack_INPUTS ${target})
  endif()
  if(NOT DEFINED pack_OUTPUT)
    set(pack_OUTPUT ${target}.pack)
  endif()
  cmake_path(ABSOLUTE_PATH pack_OUTPUT BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

  foreach(list INPUTS NATIVE KEY)
    _microcuda_files(pack_${list})
  endforeach()
  set(sources ${pack_INPUTS} ${pack_NATIVE} ${pack_KEY})
  list(TRANSFORM pack_TARGETS PREPEND --target=)
  list(TRANSFORM pack_BLOCKS PREPEND --block=)
  list(TRANSFORM pack_NATIVE PREPEND --native=)
  set(sign)
  if(pack_KEY)
    set(sign COMMAND MicroCUDA::microcuda pack sign "${pack_OUTPUT}" --key "${pack_KEY}")
  endif()

  add_custom_command(
    OUTPUT "${pack_OUTPUT}/microcuda-pack.txt"
    COMMAND MicroCUDA::microcuda pack build --quiet ${pack_INPUTS} -o "${pack_OUTPUT}"
            ${pack_TARGETS} ${pack_BLOCKS} ${pack_NATIVE} ${pack_OPTIONS}
    ${sign}
    COMMAND "${CMAKE_COMMAND}" -E touch "${pack_OUTPUT}/microcuda-pack.txt"
    DEPENDS ${sources} "$<TARGET_FILE:MicroCUDA::compiler>"
    COMMENT "Sealing the kernels of ${target}"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(${target}-pack ALL DEPENDS "${pack_OUTPUT}/microcuda-pack.txt")
  add_dependencies(${target}-pack ${target})
endfunction()

# Turns a list of targets and source paths into files. An object library stands for its objects, which may be PTX.
function(_microcuda_files variable)
  set(files)
  foreach(item IN LISTS ${variable})
    if(TARGET "${item}")
      get_target_property(type ${item} TYPE)
      if(type STREQUAL "OBJECT_LIBRARY")
        set(item "$<TARGET_OBJECTS:${item}>")
      else()
        set(item "$<TARGET_FILE:${item}>")
      endif()
    elseif(NOT item MATCHES "^\\$<")
      cmake_path(ABSOLUTE_PATH item)
    endif()
    list(APPEND files "${item}")
  endforeach()
  set(${variable} "${files}" PARENT_SCOPE)
endfunction()

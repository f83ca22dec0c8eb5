add_subdirectory(hosts)
add_subdirectory(native)
add_subdirectory(unit)
add_subdirectory(fuzz)

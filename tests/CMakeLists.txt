pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Builds <name>.c as a cmocka program, linked with the remaining arguments, and registers it.
function(add_cmocka_test name)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_subdirectory(support)
add_subdirectory(unit)
add_subdirectory(simulation)
add_subdirectory(torture)
add_subdirectory(integration)
add_subdirectory(conformance)
add_subdirectory(fuzz)
add_subdirectory(bench)

pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

add_executable(library_puppet puppet.c puppet_memory.c puppet_reports.c)
target_link_libraries(library_puppet PRIVATE sidelock_objects PkgConfig::JANSSON)
foreach(function malloc calloc realloc reallocarray strdup strndup)
  target_link_options(library_puppet PRIVATE LINKER:--wrap=${function})
endforeach()

add_executable(library_scenarios scenarios.c scenarios_async.c)
target_link_libraries(library_scenarios PRIVATE sidelock_shared)

set_target_properties(library_puppet library_scenarios
                      PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

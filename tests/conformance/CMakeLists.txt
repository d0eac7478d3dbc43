pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

add_executable(conformance_puppet puppets/c/answers.c puppets/c/leases.c puppets/c/main.c
                                  puppets/c/reports.c)
target_include_directories(conformance_puppet PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(conformance_puppet PRIVATE sidelock_shared PkgConfig::JANSSON)
set_target_properties(conformance_puppet PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                    ${PROJECT_BINARY_DIR}/tests/bin)

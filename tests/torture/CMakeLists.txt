add_executable(torture_worker worker.c)
target_link_libraries(torture_worker PRIVATE sidelock_static)
set_target_properties(torture_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                ${PROJECT_BINARY_DIR}/tests/bin)

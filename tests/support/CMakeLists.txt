add_library(clock_shim MODULE clock_shim.c)
# It is loaded into redis-server, which has no sanitizer's runtime.
target_compile_options(clock_shim PRIVATE -fno-sanitize=all)
target_link_options(clock_shim PRIVATE -fno-sanitize=all)
target_link_libraries(clock_shim PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(clock_shim PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY
                                                      ${PROJECT_BINARY_DIR}/tests/bin)

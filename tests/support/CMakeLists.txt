foreach(shim clock_shim suspend_shim)
  add_library(${shim} MODULE ${shim}.c)
  # It may be loaded into redis-server, which has no sanitizer's runtime.
  target_compile_options(${shim} PRIVATE -fno-sanitize=all)
  target_link_options(${shim} PRIVATE -fno-sanitize=all)
  target_link_libraries(${shim} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${shim} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY
                                                     ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()

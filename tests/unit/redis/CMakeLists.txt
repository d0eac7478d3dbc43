foreach(test url_test slot_test cluster_map_test)
  add_cmocka_test(${test} sidelockd_redis)
endforeach()

# Driven by tests/integration/topologies, against real servers.
add_executable(redis_driver redis_driver.c)
target_link_libraries(redis_driver PRIVATE sidelockd_redis)
set_target_properties(redis_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                              ${PROJECT_BINARY_DIR}/tests/bin)

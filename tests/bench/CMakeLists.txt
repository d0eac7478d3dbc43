pkg_check_modules(HIREDIS REQUIRED IMPORTED_TARGET hiredis)
find_package(Threads REQUIRED)

add_executable(bench-delay-proxy c/delay_proxy.c)

add_executable(bench-spinner c/spinner.c)
target_link_libraries(bench-spinner PRIVATE Threads::Threads)

add_executable(bench-driver c/driver.c c/job.c c/library_hiredis.c c/library_sidelock.c
                            c/plain_redis.c c/tally.c)
target_link_libraries(bench-driver PRIVATE sidelock_static PkgConfig::HIREDIS Threads::Threads)

set_target_properties(bench-delay-proxy bench-spinner bench-driver
                      PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_test_program(torture_worker sidelock_static worker.c)

pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
add_test_program(torture_puppeteer "sidelock_static;PkgConfig::JANSSON" worker.c through_puppet.c)
foreach(call open shutdown close last_error lock unlock downgrade valid_for held lost)
  target_link_options(torture_puppeteer PRIVATE LINKER:--wrap=sidelock_${call})
endforeach()

# Mutants: see tests/simulation/Mutants.cmake.
get_target_property(layers sidelockd LINK_LIBRARIES)
add_test_program(sidelockd_without_owner_check "${layers}" ${PROJECT_SOURCE_DIR}/sidecar/main.c
                 $<TARGET_OBJECTS:script_without_owner_check>)

# Its leases last until the sidecar says otherwise.
set(copy ${CMAKE_CURRENT_BINARY_DIR}/without_deadline.c)
mutate(${copy} client/session/validity.c "s/nanos held_until =/& 3600 * SECOND +/")
add_test_program(
  torture_worker_without_deadline sidelock_common worker.c ${copy}
  "$<FILTER:$<TARGET_OBJECTS:sidelock_objects>,EXCLUDE,/validity\\.c\\.o$>")

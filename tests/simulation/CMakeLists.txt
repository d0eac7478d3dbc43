include(Mutants.cmake)
pkg_check_modules(LUA REQUIRED IMPORTED_TARGET lua5.1)

# An archive, so that a mutant can replace one of its files. protocol.c stands in for the
# connections of sidecar/redis, so the linker leaves those out.
add_library(
  simulation_parts STATIC
  app.c audit.c commands.c connection.c database.c faults.c keyspace.c liveness.c network.c
  protocol.c remains.c safety.c schedule.c script.c sidecar.c wishes.c)
target_link_libraries(simulation_parts PUBLIC sidelockd_core sidelockd_store PkgConfig::LUA)

add_test_program(simulation simulation_parts main.c)
add_test(NAME simulation COMMAND simulation 1 2000)

# add_mutant_simulation(<what it lacks> <source>)
function(add_mutant_simulation lack source)
  set(name simulation_without_${lack})
  add_test_program(${name} simulation_parts main.c ${source})
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/catch-mutant $<TARGET_FILE:${name}>)
endfunction()

set(copies ${CMAKE_CURRENT_BINARY_DIR})
mutate(${copies}/without_settling.c tests/simulation/database.c "s/up_at + database_shortest(database->ttl)/up_at/")
add_mutant_simulation(settling ${copies}/without_settling.c)

add_script_without_owner_check(script_without_owner_check)
add_mutant_simulation(owner_check $<TARGET_OBJECTS:script_without_owner_check>)

# The deadline counts from Redis's answer, and not from the sending of the write.
mutate(${copies}/without_local_deadline.c sidecar/core/grant.c "s/timeline_end(valid_from,/timeline_end(clock_max(valid_from, now),/")
add_mutant_simulation(local_deadline ${copies}/without_local_deadline.c)

add_library(sidelockd_store STATIC answer.c arrivals.c check.c dispatch.c info.c keys.c listener.c
                                   poll.c primary.c quorum.c request.c scan.c server.c store.c)
target_link_libraries(sidelockd_store PUBLIC sidelockd_redis sidelockd_redlock sidelockd_process)

set(lua ${PROJECT_SOURCE_DIR}/lua)
set(script ${CMAKE_CURRENT_BINARY_DIR}/locks.lua)
file(GLOB modules CONFIGURE_DEPENDS ${lua}/locks/*.lua)
add_custom_command(
  OUTPUT ${script} ${script}.sha1
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${lua}/locks -DOUTPUT=${script} -P
          ${PROJECT_SOURCE_DIR}/cmake/BundleLua.cmake
  DEPENDS ${modules} ${PROJECT_SOURCE_DIR}/cmake/BundleLua.cmake
  VERBATIM)
embed_file(sidelockd_store locks_script ${script})
embed_file(sidelockd_store locks_script_sha1 ${script}.sha1)
embed_file(sidelockd_store primary_script ${lua}/primary.lua)
embed_file(sidelockd_store slots_script ${lua}/slots.lua)

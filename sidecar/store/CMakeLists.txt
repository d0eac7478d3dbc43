add_library(
  sidelockd_store STATIC
  admission.c answer.c dispatch.c explain.c info.c keys.c listener.c pods.c poll.c quorum.c
  record.c request.c review.c scan.c server.c store.c trial.c)
target_link_libraries(sidelockd_store PUBLIC sidelockd_trust sidelockd_redis sidelockd_redlock
                                             sidelockd_process)

set(lua ${PROJECT_SOURCE_DIR}/lua)
foreach(name locks record)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}.lua)
  file(GLOB modules CONFIGURE_DEPENDS ${lua}/${name}/*.lua)
  add_custom_command(
    OUTPUT ${script} ${script}.sha1
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${lua}/${name} -DOUTPUT=${script} -P
            ${PROJECT_SOURCE_DIR}/cmake/BundleLua.cmake
    DEPENDS ${modules} ${lua}/constants.h ${PROJECT_SOURCE_DIR}/cmake/BundleLua.cmake
    VERBATIM)
  embed_file(sidelockd_store ${name}_script ${script})
  embed_file(sidelockd_store ${name}_script_sha1 ${script}.sha1)
endforeach()
embed_file(sidelockd_store look_script ${lua}/look.lua)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${lua}/trial.lua)
file(SHA1 ${lua}/trial.lua digest)
file(GENERATE OUTPUT trial.lua.sha1 CONTENT ${digest})
embed_file(sidelockd_store trial_script ${lua}/trial.lua)
embed_file(sidelockd_store trial_script_sha1 ${CMAKE_CURRENT_BINARY_DIR}/trial.lua.sha1)

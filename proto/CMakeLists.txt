find_program(PROTOC protoc REQUIRED)
set(api sidelock/v1/locks.proto)
set(out ${CMAKE_CURRENT_BINARY_DIR})

# protobuf-c keeps no length for a string, so a NUL would cut a name short and two locks could become
# one. C is therefore generated from a copy with bytes for strings, which is the same on the wire.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${api})
file(READ ${api} schema)
string(REGEX REPLACE "\n( +(repeated )?)string " "\n\\1bytes " schema "${schema}")
file(CONFIGURE OUTPUT ${out}/source/${api} CONTENT "${schema}" @ONLY)

set(generated ${out}/sidelock/v1/locks.pb-c.c ${out}/google/protobuf/duration.pb-c.c)
add_custom_command(
  OUTPUT ${generated} ${out}/sidelock/v1/locks.pb-c.h ${out}/google/protobuf/duration.pb-c.h
  COMMAND ${PROTOC} -I${out}/source --c_out=${out} ${api} google/protobuf/duration.proto
  DEPENDS ${out}/source/${api}
  VERBATIM)

add_library(sidelock_proto STATIC ${generated})
target_include_directories(sidelock_proto SYSTEM PUBLIC ${out})
target_link_libraries(sidelock_proto PUBLIC PkgConfig::PROTOBUF_C)

install(FILES ${api} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sidelock/v1)

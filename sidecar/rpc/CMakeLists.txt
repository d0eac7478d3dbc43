pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)

set(in ${CMAKE_CURRENT_SOURCE_DIR}/proto)
set(out ${CMAKE_CURRENT_BINARY_DIR}/proto)
set(health grpc/health/v1/health)
set(reflection grpc/reflection/v1/reflection)
set(reflection_alpha grpc/reflection/v1alpha/reflection)

set(generated)
foreach(schema ${health} ${reflection} outline)
  add_custom_command(
    OUTPUT ${out}/${schema}.pb-c.c ${out}/${schema}.pb-c.h
    COMMAND ${PROTOC} -I${in} --c_out=${out} ${schema}.proto
    DEPENDS ${in}/${schema}.proto
    VERBATIM)
  list(APPEND generated ${out}/${schema}.pb-c.c)
endforeach()

# Reflection's v1alpha is its v1 in another package.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${in}/${reflection}.proto)
file(READ ${in}/${reflection}.proto text)
string(REPLACE "reflection.v1" "reflection.v1alpha" text "${text}")
file(CONFIGURE OUTPUT ${out}/${reflection_alpha}.proto CONTENT "${text}" @ONLY)

# Reflection describes the real API, not the copy with bytes for strings that C is generated from.
set(described ${PROJECT_SOURCE_DIR}/proto/sidelock/v1/locks.proto ${in}/${health}.proto
              ${in}/${reflection}.proto ${out}/${reflection_alpha}.proto)
add_custom_command(
  OUTPUT ${out}/descriptors.pb
  COMMAND ${PROTOC} -I${PROJECT_SOURCE_DIR}/proto -I${in} -I${out} --include_imports
          --descriptor_set_out=${out}/descriptors.pb ${described}
  DEPENDS ${described}
  VERBATIM)

add_library(sidelockd_rpc STATIC admission.c buffers.c call.c connection.c grpc_headers.c
                                 grpc_protocol.c grpc_stream.c health.c listener.c pool.c
                                 reflection.c send_queue.c server.c ttrpc_protocol.c
                                 ${generated})
embed_file(sidelockd_rpc rpc_descriptors ${out}/descriptors.pb)
target_include_directories(sidelockd_rpc SYSTEM PRIVATE ${out})
target_link_libraries(sidelockd_rpc PUBLIC sidelock_common sidelockd_budget ${LIBEV}
                                    PRIVATE sidelockd_process PkgConfig::NGHTTP2)

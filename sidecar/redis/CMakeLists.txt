pkg_check_modules(HIREDIS REQUIRED IMPORTED_TARGET hiredis)
pkg_check_modules(CARES REQUIRED IMPORTED_TARGET libcares)
pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET openssl>=3)

add_library(
  sidelockd_redis STATIC
  cluster.c cluster_map.c cluster_seeds.c cluster_vote.c deployment.c dial.c endpoint.c link.c
  login.c look.c lookup.c node.c pubsub.c redis.c reply.c rotation.c routes.c sentinel_group.c
  sentinel_query.c slot.c tls.c tls_tickets.c transport.c
  url.c url_options.c)
target_link_libraries(
  sidelockd_redis
  PUBLIC sidelock_common sidelockd_process PkgConfig::HIREDIS ${LIBEV}
  PRIVATE PkgConfig::CARES PkgConfig::OPENSSL)

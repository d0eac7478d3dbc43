add_library(rpc_rig STATIC frames.c rig.c)
target_link_libraries(rpc_rig PUBLIC sidelockd_rpc sidelockd_process)

add_cmocka_test(test_grpc_headers rpc_rig)
add_cmocka_test(test_rpc_endings rpc_rig)
add_cmocka_test(test_rpc_limits rpc_rig)

add_cmocka_test(test_heap sidelockd_core)
add_cmocka_test(test_core sidelockd_core)
target_sources(test_core PRIVATE scene.c)

pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

add_cmocka_test(test_config sidelockd_process)
add_cmocka_test(test_log sidelockd_process PkgConfig::JANSSON)

add_library(sidelockd_process STATIC log.c)
target_link_libraries(sidelockd_process PUBLIC sidelock_common ${LIBEV})

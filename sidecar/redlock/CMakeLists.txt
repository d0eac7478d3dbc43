add_library(sidelockd_redlock STATIC count.c view.c)
target_link_libraries(sidelockd_redlock PUBLIC sidelock_common)

add_library(sidelockd_deadlock STATIC blockage.c graph.c search.c)
target_link_libraries(sidelockd_deadlock PUBLIC sidelock_common)

add_library(sidelockd_history STATIC groups.c journal.c ranking.c top.c words.c)
target_link_libraries(sidelockd_history PUBLIC sidelock_common)

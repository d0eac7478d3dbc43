add_library(sidelockd_trust STATIC copy.c memory.c offset.c slots.c trust.c verdict.c)
target_link_libraries(sidelockd_trust PUBLIC sidelock_common)

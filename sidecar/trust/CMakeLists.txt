add_library(sidelockd_trust STATIC copy.c look.c memory.c next.c notice.c offset.c report.c slots.c
                                   trust.c verdict.c)
target_link_libraries(sidelockd_trust PUBLIC sidelock_common)

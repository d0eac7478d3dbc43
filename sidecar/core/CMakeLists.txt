add_library(sidelockd_core STATIC acquire.c ask.c core.c grant.c heap.c lease.c lock.c queue.c reentry.c
                                  release.c report.c request.c resume.c session.c task.c terms.c
                                  write_back.c)
target_link_libraries(sidelockd_core PUBLIC sidelock_common)

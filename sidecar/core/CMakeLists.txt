add_library(
  sidelockd_core STATIC
  acquire.c ask.c back_off.c blocked.c catalog.c core.c grant.c grant_release.c grant_state.c
  hand_over.c heap.c heartbeat.c lease.c lock.c note.c queue.c receipt.c reentry.c refusal.c
  release.c report.c request.c resume.c session.c success.c succession.c task.c terms.c tries.c
  wait.c write_back.c)
target_link_libraries(sidelockd_core PUBLIC sidelock_common sidelockd_deadlock)

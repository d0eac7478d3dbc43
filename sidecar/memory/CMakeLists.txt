add_library(sidelockd_budget STATIC budget.c)

add_library(sidelockd_memory STATIC container.c resident.c)
target_link_libraries(sidelockd_memory PUBLIC sidelockd_budget PRIVATE sidelockd_process)
if(NOT SIDELOCK_SANITIZE)
  # Among the short-lived objects of calls, glibc's malloc leaves a gap beside each held lease.
  find_library(MIMALLOC mimalloc REQUIRED)
  target_link_libraries(sidelockd_memory PUBLIC ${MIMALLOC})
  target_compile_definitions(sidelockd_memory PRIVATE SIDELOCK_MIMALLOC)
endif()

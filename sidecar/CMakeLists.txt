# libev ships no pkg-config file.
find_library(LIBEV ev REQUIRED)

foreach(layer process core trust rpc redis redlock store doctor service metrics)
  add_subdirectory(${layer})
endforeach()

add_executable(sidelockd main.c)
target_link_libraries(sidelockd PRIVATE sidelockd_service sidelockd_metrics)
if(NOT SIDELOCK_SANITIZE)
  # Among the short-lived objects of calls, glibc's malloc leaves a gap beside each held lease.
  find_library(MIMALLOC mimalloc REQUIRED)
  target_link_libraries(sidelockd PRIVATE ${MIMALLOC})
endif()
install(TARGETS sidelockd)

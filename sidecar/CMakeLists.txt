# libev ships no pkg-config file.
find_library(LIBEV ev REQUIRED)

foreach(layer process memory deadlock core history trust rpc redis redlock store doctor service metrics)
  add_subdirectory(${layer})
endforeach()

add_executable(sidelockd main.c)
target_link_libraries(sidelockd PRIVATE sidelockd_memory sidelockd_service sidelockd_metrics)
install(TARGETS sidelockd)

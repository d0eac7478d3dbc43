# libev ships no pkg-config file.
find_library(LIBEV ev REQUIRED)

foreach(layer process core rpc redis store service metrics)
  add_subdirectory(${layer})
endforeach()

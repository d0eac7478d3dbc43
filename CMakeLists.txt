cmake_minimum_required(VERSION 3.25)
project(sidelock VERSION 0.2.0 DESCRIPTION "flock for a fleet" LANGUAGES C)

option(BUILD_TESTING "Build the tests and the benchmark" ON)
option(SIDELOCK_WERROR "Treat compiler warnings as errors" OFF)
set(SIDELOCK_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${SIDELOCK_WERROR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)

add_compile_definitions(_GNU_SOURCE SIDELOCK_VERSION="${PROJECT_VERSION}")
# Messages are cut to their buffers on purpose, which is all that -Wformat-truncation reports.
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wvla
                    $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>)
if(SIDELOCK_SANITIZE)
  add_compile_options(-fsanitize=${SIDELOCK_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SIDELOCK_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR})

include(GNUInstallDirs)
include(Embed)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c>=1.4.1)

add_subdirectory(proto)
add_subdirectory(common)
add_subdirectory(sidecar)
add_subdirectory(client)
add_subdirectory(cli)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

include(Packaging)

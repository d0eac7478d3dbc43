# Part of Sidelock's build, and also a project of its own against an installed Sidelock.
cmake_minimum_required(VERSION 3.25)
if(NOT TARGET sidelock::sidelock)
  project(sidelock_examples LANGUAGES C)
  find_package(sidelock REQUIRED)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(EXAMPLE_HIREDIS REQUIRED IMPORTED_TARGET hiredis)

add_executable(stock stock.c)
target_link_libraries(stock PRIVATE sidelock::sidelock PkgConfig::EXAMPLE_HIREDIS Threads::Threads)

add_executable(event_loop event_loop.c)
target_link_libraries(event_loop PRIVATE sidelock::sidelock)

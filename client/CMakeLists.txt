# For programs in this tree that need the internals, such as sharing.h.
add_library(
  sidelock_objects OBJECT
  answers.c calls.c reports/channel.c events.c handle.c id_map.c keeper.c leases.c link.c lock.c outcome.c
  output.c reports/queries.c releases.c reports/report.c terms.c thread.c timers.c transport.c validity.c waiters.c reports/watch.c)
target_link_libraries(sidelock_objects PUBLIC sidelock_common)

add_library(sidelock_shared SHARED)
target_link_libraries(sidelock_shared PRIVATE sidelock_objects)
# nodelete: fork handlers and threads point into the library, so dlclose must leave it in place.
target_link_options(sidelock_shared PRIVATE LINKER:-z,nodelete)
set_target_properties(sidelock_shared PROPERTIES VERSION ${PROJECT_VERSION}
                                                 SOVERSION ${PROJECT_VERSION_MAJOR})

# Hidden symbols of an archive still collide with an application's. So the archive holds one object,
# in which they are resolved and then made local.
add_custom_command(
  OUTPUT sidelock.o
  COMMAND ${CMAKE_LINKER} -r -o sidelock.o $<TARGET_OBJECTS:sidelock_objects>
          $<TARGET_FILE:sidelock_common> $<TARGET_FILE:sidelock_proto>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden sidelock.o
  DEPENDS sidelock_objects $<TARGET_OBJECTS:sidelock_objects> sidelock_common sidelock_proto
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(sidelock_static STATIC sidelock.o)
target_link_libraries(sidelock_static INTERFACE $<BUILD_INTERFACE:PkgConfig::PROTOBUF_C>
                                                $<INSTALL_INTERFACE:protobuf-c>)
set_target_properties(sidelock_static PROPERTIES LINKER_LANGUAGE C
                                                 ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

set_target_properties(sidelock_shared PROPERTIES OUTPUT_NAME sidelock EXPORT_NAME sidelock)
set_target_properties(sidelock_static PROPERTIES OUTPUT_NAME sidelock EXPORT_NAME static)
add_library(sidelock::sidelock ALIAS sidelock_shared)
foreach(library sidelock_shared sidelock_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

install(TARGETS sidelock_shared sidelock_static EXPORT sidelock)
install(FILES sidelock.h sidelock.hpp TYPE INCLUDE)

include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/sidelock)
write_basic_package_version_file(sidelock-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT sidelock NAMESPACE sidelock:: FILE sidelock-targets.cmake DESTINATION ${package})
install(FILES sidelock-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/sidelock-config-version.cmake
        DESTINATION ${package})

# Relative to the file itself, so that it is right under any prefix given at install time.
file(RELATIVE_PATH includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(sidelock.pc.in sidelock.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sidelock.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

add_subdirectory(examples)

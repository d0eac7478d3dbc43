# Both the lock path and the reports need these.
set(basics session/frame.c session/outcome.c socket.c)
set(locks
    session/answers.c session/lease.c session/link.c session/order.c session/requests.c
    session/session.c session/terms.c session/validity.c driver.c lock.c thread.c)
set(reports reports/channel.c reports/queries.c reports/report.c reports/watch.c)

# For programs in this tree that need the internals, such as sharing.h.
add_library(sidelock_objects OBJECT ${basics} ${locks} ${reports})
target_link_libraries(sidelock_objects PUBLIC sidelock_common)

add_library(sidelock_shared SHARED)
target_link_libraries(sidelock_shared PRIVATE sidelock_objects)
# nodelete: fork handlers and threads point into the library, so dlclose must leave it in place.
target_link_options(sidelock_shared PRIVATE LINKER:-z,nodelete)
set_target_properties(sidelock_shared PROPERTIES VERSION ${PROJECT_VERSION}
                                                 SOVERSION ${PROJECT_VERSION_MAJOR})

# Hidden symbols of an archive still collide with an application's. So each of the archive's two
# objects has them resolved and then made local. A program that asks for no report gets only the first.
foreach(part locks reports)
  string(JOIN "|" sources ${basics} ${${part}})
  add_custom_command(
    OUTPUT ${part}.o
    COMMAND ${CMAKE_LINKER} -r -o ${part}.o
            "$<FILTER:$<TARGET_OBJECTS:sidelock_objects>,INCLUDE,\\.dir/(\\./)?(${sources})>"
            $<TARGET_FILE:sidelock_common> $<TARGET_FILE:sidelock_proto>
    COMMAND ${CMAKE_OBJCOPY} --wildcard "--keep-global-symbol=sidelock_[a-z]*" ${part}.o
    DEPENDS sidelock_objects $<TARGET_OBJECTS:sidelock_objects> sidelock_common sidelock_proto
    COMMAND_EXPAND_LISTS VERBATIM)
endforeach()
add_library(sidelock_static STATIC locks.o reports.o)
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

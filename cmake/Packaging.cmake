# Man pages, bash completion, and `cpack`, which makes a .deb for the Debian that it runs on.
set(packaging ${PROJECT_SOURCE_DIR}/packaging)

function(add_man_page target program section)
  set(template ${packaging}/${program}.${section}.in)
  set(page ${PROJECT_BINARY_DIR}/${program}.${section}.gz)
  add_custom_command(
    OUTPUT ${page}
    COMMAND ${packaging}/make-man-page ${template} ${page} ${CMAKE_CROSSCOMPILING_EMULATOR}
            $<TARGET_FILE:${target}>
    DEPENDS ${target} ${packaging}/make-man-page ${template}
    VERBATIM)
  add_custom_target(${program}_man_page ALL DEPENDS ${page})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endfunction()

add_man_page(sidelock_command sidelock 1)
add_man_page(sidelockd sidelockd 8)

# Bash loads a completion by the program's name.
foreach(program sidelock sidelockd)
  install(FILES ${packaging}/completion.bash RENAME ${program}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()

install(FILES ${packaging}/third-party.txt TYPE DOC)
install(DIRECTORY docs/ TYPE DOC)
install(FILES client/examples/CMakeLists.txt client/examples/event_loop.c client/examples/stock.c
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Sidelock project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Locks that a whole fleet shares, kept in Redis: the sidecar, the command,\nand the C library with its header.")
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "redis-server, libprotobuf-c-dev")
include(CPack)

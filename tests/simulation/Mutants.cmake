# A mutant is a program built with one safeguard taken out of a copy of one file. Tests run them to
# show that the checks can fail. The copy is linked ahead of the archive that holds the original.
#
# If the text that a mutation looks for has changed, the copy is sound, and the mutant's test fails.

# mutate(<copy> <file in the source tree> <sed script>)
function(mutate copy file script)
  add_custom_command(
    OUTPUT ${copy}
    COMMAND sed -e "${script}" ${PROJECT_SOURCE_DIR}/${file} > ${copy}
    DEPENDS ${PROJECT_SOURCE_DIR}/${file}
    VERBATIM)
endfunction()

# add_test_program(<name> <library> <source>...)
function(add_test_program name library)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endfunction()

# The lock script, in which anybody's release ends the holder's grant.
function(add_script_without_owner_check target)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/without_owner_check)
  file(MAKE_DIRECTORY ${folder})
  file(GLOB modules RELATIVE ${PROJECT_SOURCE_DIR}/lua/locks CONFIGURE_DEPENDS
       ${PROJECT_SOURCE_DIR}/lua/locks/*.lua)
  set(anybody "elseif not own and lock.capacity == 'x' then return redis.call('del', lock.key)")
  foreach(module IN LISTS modules)
    mutate(${folder}/${module} lua/locks/${module} "s/^    elseif releases then/${anybody} &/")
  endforeach()
  list(TRANSFORM modules PREPEND ${folder}/)
  add_custom_command(
    OUTPUT ${folder}.lua ${folder}.lua.sha1
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} -DOUTPUT=${folder}.lua -P
            ${PROJECT_SOURCE_DIR}/cmake/BundleLua.cmake
    DEPENDS ${modules}
    VERBATIM)
  add_library(${target} OBJECT)
  embed_file(${target} locks_script ${folder}.lua)
  embed_file(${target} locks_script_sha1 ${folder}.lua.sha1)
endfunction()

# A mutant is a program built with one safeguard taken out of a copy of one of the product's files.
# Tests run them to show that the checks can fail. The copy is linked ahead of the archive that holds
# the original.

# mutate(<copy> <file in the source tree> <sed script>...)
#
# The build fails if any of the scripts changes nothing, as the text that it looks for has changed.
function(mutate copy file)
  set(original ${PROJECT_SOURCE_DIR}/${file})
  set(mutator ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/mutate)
  add_custom_command(
    OUTPUT ${copy}
    COMMAND ${mutator} ${original} ${copy} ${ARGN}
    DEPENDS ${original} ${mutator}
    VERBATIM)
endfunction()

# add_test_program(<name> <library> <source>...)
function(add_test_program name library)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endfunction()

# add_mutant_script(<target> <module in the source tree> <sed script>...)
#
# An object library with the script that is bundled from the module's folder, such as lua/locks.
function(add_mutant_script target module)
  cmake_path(GET module PARENT_PATH source)
  cmake_path(GET module FILENAME mutated)
  cmake_path(GET source FILENAME script)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}.modules)
  set(bundle ${CMAKE_CURRENT_BINARY_DIR}/${target}.lua)
  set(bundler ${PROJECT_SOURCE_DIR}/cmake/BundleLua.cmake)
  file(GLOB modules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${source}/*.lua)
  mutate(${folder}.${mutated} ${module} ${ARGN})
  add_custom_command(
    OUTPUT ${bundle} ${bundle}.sha1
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${folder}
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/${source} ${folder}
    COMMAND ${CMAKE_COMMAND} -E copy ${folder}.${mutated} ${folder}/${mutated}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} -DOUTPUT=${bundle} -P ${bundler}
    DEPENDS ${modules} ${folder}.${mutated} ${bundler} ${PROJECT_SOURCE_DIR}/lua/constants.h
    VERBATIM)
  add_library(${target} OBJECT)
  # embed_file names its output after the symbol, which is the same for many mutants.
  set(CMAKE_CURRENT_BINARY_DIR ${CMAKE_CURRENT_BINARY_DIR}/${target}.embedded)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  embed_file(${target} ${script}_script ${bundle})
  embed_file(${target} ${script}_script_sha1 ${bundle}.sha1)
endfunction()

# For lua/locks/release.lua: anybody's release ends the holder's grant.
set(WITHOUT_OWNER_CHECK
    "s/^    elseif releases then/elseif not own and lock.capacity == 'x' then redis.call('del', lock.key) return 0 &/")

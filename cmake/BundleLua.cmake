# Joins the modules in FOLDER into the one script OUTPUT, and writes its SHA-1 to OUTPUT.sha1. Redis has no
# `require`, so main.lua gets one from `load_modules()`, and a module is loaded when it is first required.
file(GLOB modules ${FOLDER}/*.lua)
list(REMOVE_ITEM modules ${FOLDER}/main.lua)

set(script "local function load_modules()\nlocal loaded, require = {}\nlocal function load_module(name)\n")
foreach(module IN LISTS modules)
  cmake_path(GET module STEM name)
  file(READ ${module} source)
  string(APPEND script "if name == '${name}' then\n${source}end\n")
endforeach()
file(READ ${FOLDER}/main.lua source)
string(APPEND script "end\nfunction require(name)\n"
       "local module = loaded[name] or load_module(name)\nloaded[name] = module\nreturn module\nend\n"
       "return require\nend\n${source}")

# After a failover every sidecar sends the script anew, so comments are left out. Their lines stay.
string(REGEX REPLACE "\n *--[^\n]*" "\n" script "${script}")

# The names in lua/constants.h are replaced with their values, so they cost nothing at run time.
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/../lua/constants.h definitions REGEX "^#define SCRIPT_")
foreach(definition IN LISTS definitions)
  if(NOT definition MATCHES "^#define ([A-Z_]+) +([0-9]+|\"[^\"]*\")$")
    message(FATAL_ERROR "lua/constants.h: not one number or one string: ${definition}")
  endif()
  string(REGEX REPLACE "${CMAKE_MATCH_1}([^A-Z_])" "${CMAKE_MATCH_2}\\1" script "${script}")
endforeach()
if(script MATCHES "SCRIPT_[A-Z_]+")
  message(FATAL_ERROR "${FOLDER} uses ${CMAKE_MATCH_0}, which lua/constants.h does not define")
endif()

file(WRITE ${OUTPUT} "${script}")
string(SHA1 digest "${script}")
file(WRITE ${OUTPUT}.sha1 ${digest})

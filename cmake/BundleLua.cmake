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

file(WRITE ${OUTPUT} "${script}")
string(SHA1 digest "${script}")
file(WRITE ${OUTPUT}.sha1 ${digest})

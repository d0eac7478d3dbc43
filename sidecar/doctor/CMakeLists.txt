add_library(sidelockd_doctor STATIC doctor.c permissions.c promises.c survey.c)
target_link_libraries(sidelockd_doctor PUBLIC sidelockd_store)
embed_file(sidelockd_doctor probe_script ${CMAKE_CURRENT_SOURCE_DIR}/probe.lua)

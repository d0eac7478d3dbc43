add_library(sidelockd_doctor STATIC census.c doctor.c permissions.c pods.c promises.c report.c
                                    survey.c visibility.c)
target_link_libraries(sidelockd_doctor PUBLIC sidelockd_store)
embed_file(sidelockd_doctor probe_script ${CMAKE_CURRENT_SOURCE_DIR}/probe.lua)

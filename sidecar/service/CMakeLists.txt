add_library(sidelockd_service STATIC deadlocks.c diagnose.c fleet.c hold.c inquiry.c lease_log.c leases.c messages.c pods.c
                                     service.c session.c status.c top.c watch.c)
target_link_libraries(sidelockd_service PUBLIC sidelockd_core sidelockd_doctor sidelockd_history
                                               sidelockd_rpc sidelockd_store)

add_library(sidelockd_process STATIC alarm.c config.c dev_redis.c flags.c log.c seat.c tcp.c
                                     values.c)
target_link_libraries(sidelockd_process PUBLIC sidelock_common ${LIBEV})

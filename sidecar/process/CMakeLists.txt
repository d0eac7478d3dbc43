find_package(Threads REQUIRED)

add_library(sidelockd_process STATIC alarm.c config.c dev_redis.c flags.c log.c log_line.c
                                     log_queue.c seat.c tcp.c values.c)
target_link_libraries(sidelockd_process PUBLIC sidelock_common ${LIBEV} PRIVATE Threads::Threads)

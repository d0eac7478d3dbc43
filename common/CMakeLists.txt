add_library(sidelock_common STATIC arena.c buffer.c duration.c name.c socket_path.c text.c ttrpc.c
                                   wire.c)
target_link_libraries(sidelock_common PUBLIC sidelock_proto)

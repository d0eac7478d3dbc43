# A bare parser, as libmicrohttpd would bring a second TLS library into every sidecar's memory.
find_library(HTTP_PARSER http_parser REQUIRED)

add_library(sidelockd_metrics STATIC http.c metrics.c)
target_link_libraries(sidelockd_metrics PUBLIC sidelockd_history sidelockd_process PRIVATE ${HTTP_PARSER})

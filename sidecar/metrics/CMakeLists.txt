# There is no HTTP library here. libmicrohttpd would bring a second TLS library into every sidecar's
# memory, libevent would bring a second event loop, and Debian 12 has no llhttp.
add_library(sidelockd_metrics STATIC http.c http_request.c metrics.c)
target_link_libraries(sidelockd_metrics PUBLIC sidelockd_history sidelockd_process)

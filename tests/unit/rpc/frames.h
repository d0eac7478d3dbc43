/* A client's frames in either protocol, written by hand so that they can be wrong on purpose. */
#ifndef SIDELOCK_TESTS_RPC_FRAMES_H
#define SIDELOCK_TESTS_RPC_FRAMES_H

#include <nghttp2/nghttp2.h>

#include "tests/unit/rpc/rig.h"

/* Everything here only adds to the peer's `sending`. */
void put_bytes(struct peer *peer, const void *data, size_t size);

void put_ttrpc_frame(struct peer *peer, uint32_t stream, uint8_t type, uint8_t flags,
                     struct text data);
void put_ttrpc_call(struct peer *peer, uint32_t stream, const char *method, const char *name);

/* With the widest windows, unless `stingy`. */
void put_http2_preface(struct peer *peer, bool stingy);
void put_http2_frame(struct peer *peer, uint32_t stream, uint8_t type, uint8_t flags,
                     struct text data);
/* For the frames that hold one number: RST_STREAM and WINDOW_UPDATE. */
void put_http2_number(struct peer *peer, uint32_t stream, uint8_t type, uint32_t number);
/* `timeout` may be NULL. */
void put_grpc_headers(struct peer *peer, uint32_t stream, const char *method, const char *timeout);
void put_grpc_call(struct peer *peer, uint32_t stream, const char *method, const char *name);

#define BYTES(literal) ((struct text){literal, sizeof(literal) - 1})

#endif

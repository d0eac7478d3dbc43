/* The bytes that wait for clients to read them, or to finish their requests, and who is dropped
 * when there are too many. */
#ifndef SIDELOCK_RPC_BUFFERS_H
#define SIDELOCK_RPC_BUFFERS_H

#include "sidecar/rpc/connection.h"

/* Recounts the connection's buffers. Past a limit it drops this connection or another. */
void buffers_count(struct connection *connection);

/* Drops the slowest clients, if memory is short and they have more than a fair share of it. */
void buffers_shed(struct pool *pool);

/* As buffer_consume, but a large buffer that is nearly empty shrinks. Otherwise a client could keep
 * megabytes in use by leaving one byte unread. */
void buffers_consume(struct buffer *buffer, size_t size);

#endif

/* The sidecar's side of the protocol, with the product's own messages but without its sockets. */
#ifndef SIDELOCK_SIMULATION_WIRE_H
#define SIDELOCK_SIMULATION_WIRE_H

#include "tests/simulation/connection.h"

/* Sends the first request in `bytes`, and consumes it. The caller says whose job it is. */
struct message *wire_send_request(struct connection *connection, struct buffer *bytes);

void wire_send_answer(const struct message *call, const struct core_answer *answer);

void wire_send_opening(struct connection *connection);
void wire_send_heartbeat(struct connection *connection, struct core_validity validity);
void wire_send_loss(struct connection *connection, uint64_t lease_id, enum core_loss loss,
                    nanos ends_at);
void wire_send_offer(struct connection *connection, const struct core_offer *offer);

#endif

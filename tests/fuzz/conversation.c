#include "tests/fuzz/conversation.h"

#include <sys/socket.h>

#include "tests/unit/rpc/frames.h"

static void act(struct peer *peer, unsigned choice)
{
    struct rig *rig = peer->rig;
    if (choice & 1) {
        peer_read(peer);
    }
    if (list_empty(&rig->staying)) {
        return;
    }
    if (choice & 2) {
        rig_send(rig_newest(rig), choice & 16 ? 70000 : 10);
    }
    if (choice & 4) {
        rig_finish(rig_oldest(rig), choice & 8 ? RPC_OK : RPC_ABORTED);
    }
}

void converse(struct text opening, struct text input,
              void (*check)(const struct peer *peer, struct text sent))
{
    static struct rig *rig;
    if (input.size < PLAN_SIZE) {
        return;
    }
    rig = rig ? rig : rig_new();
    rig->hung_up_without_deadline = 0;
    const uint8_t *plan = (const uint8_t *)input.data;
    struct text sent = {input.data + PLAN_SIZE, input.size - PLAN_SIZE};
    size_t piece = 1 + sent.size / (1 + plan[0] % 16);

    struct peer peer = peer_connect(rig);
    put_bytes(&peer, opening.data, opening.size);
    for (size_t at = 0, step = 0; at < sent.size; at += piece, step++) {
        put_bytes(&peer, sent.data + at, piece < sent.size - at ? piece : sent.size - at);
        peer_write(&peer);
        rig_turn(rig);
        act(&peer, plan[1 + step % 2]);
    }
    if (plan[3] & 1) {
        shutdown(peer.fd, SHUT_WR);
    }
    peer_pump(&peer, plan[3] & 2);
    check(&peer, sent);

    peer_close(&peer);
    while (rig->pool.admitted_count > 0) {
        rig_turn(rig);
    }
    MUST(list_empty(&rig->staying) && rig->pool.calls == 0 && rig->pool.buffered == 0);
}

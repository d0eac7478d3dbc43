#include "sidecar/redlock/view.h"

/* A server's view, if it shows the name as held. */
static const struct store_view *held_view(const struct redlock_round *round, unsigned server)
{
    const struct store_view *view =
        redlock_said(round, server, STORE_DONE) ? round->ballots[server]->view : NULL;
    return view && view->holders_shown > 0 ? view : NULL;
}

/* A server outside the majority that granted may have given another token, or to a rival. */
static unsigned count_agreeing(const struct redlock_round *round, const struct store_view *view)
{
    unsigned agreeing = 0;
    for (unsigned i = 0; i < round->servers; i++) {
        const struct store_view *other = held_view(round, i);
        agreeing += other && other->holder_count == view->holder_count &&
                    other->holders[0].token == view->holders[0].token;
    }
    return agreeing;
}

struct store_view redlock_merge_views(const struct redlock_round *round)
{
    struct store_view view = {0};
    unsigned free_on = 0;
    unsigned first = 0;
    unsigned most = 0;
    for (unsigned i = round->servers; i-- > 0;) {
        const struct store_view *seen = held_view(round, i);
        if (!seen) {
            free_on += redlock_said(round, i, STORE_DONE);
            continue;
        }
        unsigned agreeing = count_agreeing(round, seen);
        if (agreeing >= most) {
            view = *seen;
            most = agreeing;
        }
        first = i;
    }
    if (free_on >= redlock_majority(round)) {
        view = (struct store_view){0};
    }
    view.server = first;
    return view;
}

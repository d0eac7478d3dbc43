/* redis_confirm_primary, as a look that carries PING. */
#include "sidecar/process/must.h"
#include "sidecar/redis/node.h"

struct confirmation {
    struct redis_node *node;
    redis_confirmed_fn *answered;
    void *argument;
};

static void on_looked(void *argument, const struct redis_look *look)
{
    struct confirmation ended = *(struct confirmation *)argument;
    free(argument);
    if (look->outcome == REDIS_LOOK_REPLACED) {
        redis_reconnect(ended.node, "another primary has taken its place");
    }
    ended.answered(ended.argument, &(struct redis_confirmation){!look->why_not, -1, look->why_not});
}

void redis_confirm_primary(struct redis_node *node, redis_confirmed_fn *answered, void *argument)
{
    struct confirmation *confirmation = must_allocate(malloc(sizeof *confirmation));
    *confirmation = (struct confirmation){node, answered, argument};
    redis_look(node, 1, (struct text[]){text_of("PING")}, on_looked, confirmation);
}

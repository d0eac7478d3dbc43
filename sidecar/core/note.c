#include "sidecar/core/note.h"

#include "sidecar/process/must.h"

/* A NUL separates the parts of a note, so a label is cut at its first NUL. */
static struct text up_to_nul(struct text text)
{
    return (struct text){
        text.data, strnlen(text.data, text.size < LABEL_SIZE_MAX ? text.size : LABEL_SIZE_MAX)};
}

static struct text latest_value(const struct grant *grant)
{
    for (const struct list *link = grant->claims.prev; link != &grant->claims; link = link->prev) {
        const struct lease *lease = CONTAINER_OF(link, struct claim, link)->lease;
        if (lease->value_size > 0 && !lease_is_releasing(lease)) {
            return lease_value(lease);
        }
    }
    return text_of("");
}

struct text note_of_holder(const struct grant *grant, char out[STORE_NOTE_SIZE_MAX])
{
    const struct core_session *session = grant_first_lease(grant)->session;
    struct text client = up_to_nul((struct text){session->client, session->client_size});
    char *end = mempcpy(out, client.data, client.size);
    struct text value = latest_value(grant);
    if (value.size > 0 && grant->custody != CUSTODY_NOBODY) {
        *end++ = '\0';
        end = mempcpy(end, value.data, value.size);
    }
    return (struct text){out, (size_t)(end - out)};
}

struct success *note_success(struct text identity, struct text client, nanos at)
{
    identity = up_to_nul(identity);
    client = up_to_nul(client);
    size_t size = identity.size + 1 + client.size;
    struct success *success = must_allocate(malloc(sizeof *success + size));
    *success = (struct success){.at = at, .runner_size = (uint16_t)size};
    char *end = mempcpy(success->runner, identity.data, identity.size);
    *end++ = '\0';
    memcpy(end, client.data, client.size);
    return success;
}

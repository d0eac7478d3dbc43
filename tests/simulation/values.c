#include "tests/simulation/values.h"

#include <stdio.h>
#include <stdlib.h>

/* The token of a holder that is at work, or 0. */
static uint64_t token_at_work(const struct hash *hash, struct text holder)
{
    if (!hash_get(hash, text_of("capacity"))) {
        const struct text *token = hash_get(hash, text_of("token"));
        bool is_at_work = !text_equal(holder, text_of("0")) && !hash_get(hash, text_of("state"));
        return is_at_work && token ? strtoull(token->data, NULL, 10) : 0;
    }
    bool is_at_work = strstr(holder.data, " held ") && !strstr(holder.data, " 0 held ");
    return is_at_work ? strtoull(strchr(holder.data, ' '), NULL, 10) : 0;
}

static const char *value_of(const struct hash *hash, struct text id)
{
    char field[64];
    snprintf(field, sizeof field, "%.16s.%s", id.data, id.data + 17);
    const struct text *note = hash_get(hash, text_of(field));
    return note && strlen(note->data) < note->size ? strchr(note->data, '\0') + 1 : "";
}

/* Such a lease writes its token to Redis before it is granted. */
static bool has_met_several_names(struct fleet *fleet, unsigned name)
{
    EACH_AUDITED_JOB (job, fleet) {
        if (job_has(job, name) && job_has_several_names(job)) {
            return true;
        }
    }
    return fleet->passed_at[name] != 0;
}

void values_check(struct fleet *fleet, unsigned name, const struct hash *hash)
{
    /* A lease with several names can have the same token as another that shares one of them. */
    if (hash_get(hash, text_of("capacity")) && has_met_several_names(fleet, name)) {
        return;
    }
    for (const struct field *field = hash->fields; field < hash->fields + hash->size; field++) {
        uint64_t token = strchr(field->name.data, ':') ? token_at_work(hash, field->value) : 0;
        unsigned pod = (unsigned)(strtoull(field->name.data, NULL, 16) % PODS_MAX);
        EACH_AUDITED_JOB (job, fleet) {
            /* The leases of an owner take turns at being shown. */
            if (token == 0 || job->audit.token != token || job->app->pod->number != pod ||
                !job_has(job, name) || job->request.owner.size > 0) {
                continue;
            }
            const char *shown = value_of(hash, field->name);
            struct text wanted = job->request.value.size > 0 ? job->request.value : text_of("");
            REQUIRE(&fleet->schedule, text_equal(text_of(shown), wanted), "true value",
                    "job %u is shown with the value '%s'", job_number(job), shown);
            fleet->tally->values += wanted.size > 0;
        }
    }
}

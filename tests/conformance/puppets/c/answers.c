#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/conformance/puppets/c/puppet.h"

void write_line(json_t *message)
{
    static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&writing);
    if (json_dumpf(message, stdout, 0) != 0 || puts("") < 0 || fflush(stdout) != 0) {
        abort();
    }
    pthread_mutex_unlock(&writing);
    json_decref(message);
}

static json_t *cause_of(sidelock_result result)
{
    if (result == SIDELOCK_BUSY) {
        const sidelock_busy *busy = sidelock_last_busy();
        return json_pack("{ss ss sI}", "name", busy->name, "holder", busy->holder, "remaining_ms",
                         (json_int_t)busy->remaining_ttl_ms);
    }
    if (result == SIDELOCK_DONE) {
        const sidelock_done *done = sidelock_last_done();
        return json_pack("{ss ss sI sI}", "holder", done->holder, "client", done->client, "age_ms",
                         (json_int_t)done->age_ms, "remaining_ms", (json_int_t)done->remaining_ms);
    }
    return json_object();
}

void answer(json_int_t id, sidelock_result result, json_t *fields)
{
    json_t *message = json_pack("{sI ss ss*}", "id", id, "result", sidelock_result_name(result),
                                "error", result == SIDELOCK_OK ? NULL : sidelock_last_error());
    json_object_update_new(message, cause_of(result));
    json_object_update_new(message, fields);
    write_line(message);
}

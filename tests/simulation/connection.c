#include "tests/simulation/connection.h"

#include "tests/simulation/app.h"
#include "tests/simulation/sidecar.h"

/* Each event delivers the oldest message, so however they are delayed, the order stays. */
static struct message *take(struct list *queue)
{
    return CONTAINER_OF(list_pop(queue), struct message, link);
}

static void reach_sidecar(void *argument)
{
    struct connection *connection = argument;
    struct sidecar *sidecar = connection->sidecar;
    if (!put_off(sidecar->fleet, sidecar->host.loop.paused_until, reach_sidecar, connection)) {
        sidecar_receive(take(&connection->to_sidecar));
    }
}

static void reach_app(void *argument)
{
    struct connection *connection = argument;
    struct app *app = connection->app;
    if (!put_off(app->fleet, app->paused_until, reach_app, connection)) {
        app_receive(take(&connection->to_app));
    }
}

struct message *connection_send(struct connection *connection, enum message_kind kind,
                                struct job *job)
{
    struct schedule *schedule = &connection->app->fleet->schedule;
    struct message *message = schedule_allocate(schedule, sizeof *message);
    message->connection = connection;
    message->kind = kind;
    message->job = job;
    bool request = kind < MESSAGE_BYTES;
    list_append(request ? &connection->to_sidecar : &connection->to_app, &message->link);
    schedule_after(schedule, random_duration(schedule, 5 * MICROSECOND, 500 * MICROSECOND),
                   request ? reach_sidecar : reach_app, connection);
    return message;
}

struct connection *connection_open(struct app *app, struct sidecar *sidecar)
{
    struct connection *connection = schedule_allocate(&app->fleet->schedule, sizeof *connection);
    connection->app = app;
    connection->sidecar = sidecar;
    list_init(&connection->to_sidecar);
    list_init(&connection->to_app);
    list_append(&sidecar->connections, &connection->link);
    return connection;
}

#include "tests/simulation/network.h"

#include "tests/simulation/audit.h"
#include "tests/simulation/sidecar.h"

#include <inttypes.h>

/* An operation on its way. The core may free its own once it is answered, so this has a copy. */
struct flight {
    struct sidecar *sidecar;
    struct store_op *asked; /* NULL once it is answered */
    struct store_op op;
    struct caller caller;
    unsigned run; /* of Redis, whose restart ends every connection */
    bool unsent;
    nanos retry_after;
};

struct reply {
    struct flight *flight;
    struct store_result result;
};

struct store_listener {
    struct list link; /* in no list once it has ended */
    struct sidecar *sidecar;
    unsigned name;
    bool in_force;
    store_news_fn *heard;
    void *argument;
};

struct delivery {
    struct store_listener *listener;
    struct news news;
};

struct recheck {
    struct sidecar *sidecar;
    const struct text *name;
    struct text text;
};

static const char *const verbs[] = {"acquire", "renew", "release"};
static const char *const outcomes[] = {"granted", "busy",    "done",  "gone",
                                       "revoked", "invalid", "failed"};

static bool mishap(struct fleet *fleet, unsigned percent)
{
    return fleet_is_stormy(fleet) && random_percent(&fleet->schedule, percent);
}

/* Sends one way. False unless it arrives with the usual latency. */
static bool carry(struct pod *pod, event_fn *arrive, void *argument)
{
    struct fleet *fleet = pod->fleet;
    struct schedule *schedule = &fleet->schedule;
    bool cut = schedule->now < pod->cut_until;
    if (mishap(fleet, fleet->weather.lost) || (cut && pod->cut_refuses)) {
        return false;
    }
    nanos at = clock_max(schedule->now, pod->cut_until) + fleet->weather.latency;
    bool late = mishap(fleet, fleet->weather.late);
    schedule_at(schedule, late ? at + random_duration(schedule, MICROSECOND, 2 * fleet->ttl) : at,
                arrive, argument);
    if (mishap(fleet, fleet->weather.repeated)) {
        schedule_at(schedule, at + random_duration(schedule, MICROSECOND, 2 * fleet->ttl), arrive,
                    argument);
    }
    return !late && !cut;
}

/* Whether an event can reach the core now. */
static bool reaches_core(struct sidecar *sidecar, event_fn *run, void *argument)
{
    return sidecar->core && !put_off(sidecar->fleet, sidecar->paused_until, run, argument);
}

/* --- Operations --- */

static void answer(struct flight *flight, const struct store_result *result)
{
    struct sidecar *sidecar = flight->sidecar;
    struct store_op *op = flight->asked;
    flight->asked = NULL;
    sidecar->flights--;
    TRACE(&sidecar->fleet->schedule, "pod %u hears of %s %c #%" PRIu64 ": %s", sidecar->pod->number,
          verbs[op->verb], op->name.data[0], op->id.serial, outcomes[result->outcome]);
    audit_result(sidecar, op, result);
    op->done(op, result, sidecar->fleet->schedule.now);
    sidecar_set_timer(sidecar);
}

static void time_out(void *argument)
{
    struct flight *flight = argument;
    if (flight->asked && reaches_core(flight->sidecar, time_out, flight)) {
        answer(flight,
               &(struct store_result){STORE_FAILED, .unsent = flight->unsent,
                                      .retry_after = flight->retry_after, .message = "no answer"});
    }
}

static void expect_trouble(struct flight *flight)
{
    struct fleet *fleet = flight->sidecar->fleet;
    schedule_at(&fleet->schedule, flight->op.submitted_at + fleet->weather.timeout, time_out,
                flight);
}

static void reach_sidecar(void *argument)
{
    struct reply *reply = argument;
    if (reply->flight->asked && reaches_core(reply->flight->sidecar, reach_sidecar, reply)) {
        answer(reply->flight, &reply->result);
    }
}

static void reach_redis(void *argument)
{
    struct flight *flight = argument;
    struct fleet *fleet = flight->sidecar->fleet;
    struct schedule *schedule = &fleet->schedule;
    if (flight->run != fleet->database.run) {
        expect_trouble(flight);
        return;
    }
    struct reply *reply = schedule_allocate(schedule, sizeof *reply);
    reply->flight = flight;
    struct store_result *result = &reply->result;
    *result = database_run(&fleet->database, flight->caller, &flight->op);
    if (result->outcome == STORE_GONE && flight->op.verb == STORE_RELEASE &&
        flight->caller.settling) {
        result->outcome = STORE_DONE;
    }
    TRACE(schedule, "  redis: %s %c #%" PRIu64 " of pod %u, capacity %d: %s, token %" PRIu64,
          verbs[flight->op.verb], flight->op.name.data[0], flight->op.id.serial,
          flight->sidecar->pod->number, (int)flight->op.capacity, outcomes[result->outcome],
          flight->op.verb == STORE_RENEW ? flight->op.token : result->token);

    /* Behind a primary with replicas, validity counts from its last proof. */
    nanos age = mishap(fleet, 10) ? random_duration(schedule, MICROSECOND, fleet->ttl / 3) : 0;
    result->valid_from = flight->op.submitted_at - age;
    if (fleet->weather.quorum && flight->op.verb == STORE_ACQUIRE) {
        result->spent = result->outcome != STORE_GRANTED && !fleet_is_stormy(fleet);
    }
    if (!carry(flight->sidecar->pod, reach_sidecar, reply)) {
        expect_trouble(flight);
    }
}

static void submit(struct store *store, struct store_op *op)
{
    struct sidecar *sidecar = CONTAINER_OF(store, struct sidecar, store);
    struct fleet *fleet = sidecar->fleet;
    struct pod *pod = sidecar->pod;
    audit_operation(sidecar, op);
    struct flight *flight = schedule_allocate(&fleet->schedule, sizeof *flight);
    nanos now = fleet->schedule.now;
    nanos settling_for = fleet->database.settled_at - now;
    *flight = (struct flight){.sidecar = sidecar,
                              .asked = op,
                              .op = *op,
                              .caller = {fleet->ttl, fleet->weather.quorum, settling_for > 0},
                              .run = fleet->database.run};
    flight->op.name = database_name(database_name_number(op->name));
    if (fleet->weather.quorum && op->verb == STORE_ACQUIRE) {
        flight->op.enqueue = false;
        flight->op.count = 0;
    }
    sidecar->flights++;
    flight->unsent = now < fleet->database.up_at || (pod->cut_refuses && now < pod->cut_until);
    if (!flight->unsent && op->verb == STORE_ACQUIRE && settling_for > 0) {
        flight->unsent = true;
        flight->retry_after = settling_for;
    }
    if (flight->unsent) {
        schedule_after(&fleet->schedule, MICROSECOND, time_out, flight);
    } else if (!carry(pod, reach_redis, flight)) {
        expect_trouble(flight);
    }
}

/* --- News --- */

static void hear_news(void *argument)
{
    struct delivery *delivery = argument;
    const struct news *news = &delivery->news;
    struct store_listener *listener = delivery->listener;
    struct sidecar *sidecar = listener->sidecar;
    if (!list_empty(&listener->link) && reaches_core(sidecar, hear_news, delivery)) {
        TRACE(&sidecar->fleet->schedule, "pod %u hears news %d of %c for #%" PRIu64,
              sidecar->pod->number, news->kind, database_name(listener->name).data[0],
              news->serial);
        listener->heard(listener->argument, news->kind, news->serial, sidecar->fleet->schedule.now);
        sidecar_set_timer(sidecar);
    }
}

static void tell(struct store_listener *listener, struct news news)
{
    struct delivery *delivery =
        schedule_allocate(&listener->sidecar->fleet->schedule, sizeof *delivery);
    *delivery = (struct delivery){listener, news};
    carry(listener->sidecar->pod, hear_news, delivery);
}

static void subscribe(void *argument)
{
    struct store_listener *listener = argument;
    listener->in_force = true;
    tell(listener, (struct news){STORE_NEWS_OPEN, 0});
}

static struct store_listener *start_listening(struct store *store, struct text name,
                                              store_news_fn *heard, void *argument)
{
    struct sidecar *sidecar = CONTAINER_OF(store, struct sidecar, store);
    struct schedule *schedule = &sidecar->fleet->schedule;
    struct store_listener *listener = schedule_allocate(schedule, sizeof *listener);
    *listener = (struct store_listener){.sidecar = sidecar,
                                        .name = database_name_number(name),
                                        .heard = heard,
                                        .argument = argument};
    list_append(&sidecar->listeners, &listener->link);
    /* Subscriptions have a connection of their own, so other commands may overtake this. */
    schedule_after(schedule, random_duration(schedule, MICROSECOND, 4 * MILLISECOND), subscribe,
                   listener);
    return listener;
}

static void stop_listening(struct store *store, struct store_listener *listener)
{
    (void)store;
    list_remove(&listener->link);
}

const struct store network_store = {submit, start_listening, stop_listening};

static void published(void *context, unsigned name, uint64_t only, const char *message)
{
    struct fleet *fleet = context;
    for (unsigned i = 0; i < fleet->pod_count; i++) {
        if (!fleet->pods[i].sidecar || (only && only != fleet->pods[i].sidecar->instance)) {
            continue;
        }
        LIST_EACH (link, &fleet->pods[i].sidecar->listeners) {
            struct store_listener *listener = CONTAINER_OF(link, struct store_listener, link);
            if (listener->name == name && listener->in_force) {
                tell(listener, protocol_read_news(message, listener->sidecar->instance));
            }
        }
    }
}

static void hear_recheck(void *argument)
{
    struct recheck *recheck = argument;
    struct sidecar *sidecar = recheck->sidecar;
    if (reaches_core(sidecar, hear_recheck, recheck)) {
        core_recheck(sidecar->core, recheck->name, sidecar->fleet->schedule.now);
        sidecar_set_timer(sidecar);
    }
}

static struct recheck *send_recheck(struct sidecar *sidecar)
{
    struct recheck *recheck = schedule_allocate(&sidecar->fleet->schedule, sizeof *recheck);
    recheck->sidecar = sidecar;
    carry(sidecar->pod, hear_recheck, recheck);
    return recheck;
}

static void revoked(void *context, unsigned name)
{
    struct fleet *fleet = context;
    for (unsigned i = 0; i < fleet->pod_count; i++) {
        if (fleet->pods[i].sidecar) {
            struct recheck *recheck = send_recheck(fleet->pods[i].sidecar);
            recheck->text = database_name(name);
            recheck->name = &recheck->text;
        }
    }
}

const struct database_events network_database_events = {published, revoked};

void network_reconnect(void *pod)
{
    struct sidecar *sidecar = ((struct pod *)pod)->sidecar;
    if (sidecar) {
        send_recheck(sidecar);
        LIST_EACH (link, &sidecar->listeners) {
            subscribe(CONTAINER_OF(link, struct store_listener, link));
        }
    }
}

#include "tests/simulation/network/link.h"

#include "sidecar/core/store.h"
#include "tests/simulation/network/trace.h"
#include "tests/simulation/redis/script.h"

/* A command and then its reply; or a message; or, with nothing set, a reset. */
struct packet {
    struct list place; /* on its way */
    struct list owed;
    redis_reply_fn *answered;
    void *argument;
    const redisReply *reply;
    struct text channel, message;
    size_t count;
    struct text words[];
};

struct direction {
    struct list packets;
    nanos last_arrival;
};

struct link {
    struct list place; /* among its host's */
    struct host *host;
    struct server *server;
    struct client client;
    struct link_events events;
    struct direction up, down;
    struct list owed;
    nanos timeout, owing_since;
    const char *given_up;
    bool accepted, dropped; /* at the server's end */
    bool silent;            /* nothing passes any more */
    bool closed, watched;
};

static struct schedule *schedule_of(const struct link *link)
{
    return link->host->loop.schedule;
}

static bool mishap(const struct link *link, unsigned percent)
{
    return percent > 0 && schedule_of(link)->now < link->host->weather->healed_at &&
           random_percent(schedule_of(link), percent);
}

static struct packet *new_packet(struct link *link, size_t count)
{
    return schedule_allocate(schedule_of(link),
                             sizeof(struct packet) + count * sizeof(struct text));
}

/* Each event delivers the oldest packet, so however they are delayed, the order stays. */
static void carry(struct link *link, struct direction *direction, struct packet *packet,
                  event_fn *arrive)
{
    struct schedule *schedule = schedule_of(link);
    const struct weather *weather = link->host->weather;
    nanos at = schedule->now;
    if (mishap(link, weather->stalls)) {
        at += random_duration(schedule, MICROSECOND, weather->longest_stall);
        at = clock_min(at, weather->healed_at);
    }
    direction->last_arrival = clock_max(direction->last_arrival, at + weather->latency);
    list_append(&direction->packets, &packet->place);
    schedule_at(schedule, direction->last_arrival, arrive, link);
}

static struct packet *take(struct direction *direction)
{
    return CONTAINER_OF(list_pop(&direction->packets), struct packet, place);
}

/* --- Noticing silence --- */

static void watch(void *argument)
{
    struct link *link = argument;
    struct schedule *schedule = schedule_of(link);
    struct ev_loop *loop = &link->host->loop;
    if (link->closed || loop->ended || list_empty(&link->owed)) {
        link->watched = false;
        return;
    }
    /* A process that wakes reads its sockets first. */
    nanos due = clock_max(link->owing_since + link->timeout, loop->paused_until + 1);
    if (schedule->now < due) {
        schedule_at(schedule, due, watch, link);
    } else {
        loop_switch_to(loop);
        link->events.broken(link->events.context, "no answer in time");
    }
}

static void ping(void *argument)
{
    struct link *link = argument;
    if (!link->closed && loop_enter(&link->host->loop, ping, link)) {
        link_ask(link, 1, &(struct text){"PING", 4}, NULL, NULL);
    }
}

/* The product pings each idle link at twice its timeout. Only a ping that can fail is sent here. */
static void ping_soon(struct link *link)
{
    struct schedule *schedule = schedule_of(link);
    schedule_after(schedule, (nanos)random_below(schedule, 2 * (uint64_t)link->timeout), ping,
                   link);
}

void host_test_links(struct host *host)
{
    LIST_EACH (place, &host->links) {
        ping_soon(CONTAINER_OF(place, struct link, place));
    }
}

/* --- Down, to the sidecar --- */

static void reach_sidecar(void *argument);

static void drop(struct link *link, bool silently)
{
    link->dropped = true;
    server_forget(&link->client);
    if (silently) {
        ping_soon(link);
    } else {
        carry(link, &link->down, new_packet(link, 0), reach_sidecar);
    }
}

/* True if the packet is lost, and the link with it. */
static bool breaks(struct link *link)
{
    if (!link->silent && mishap(link, link->host->weather->breaks)) {
        link->silent = random_percent(schedule_of(link), 50);
        drop(link, link->silent);
        return true;
    }
    return link->silent;
}

static void deliver_reply(struct link *link, struct packet *packet)
{
    list_remove(&packet->owed);
    link->owing_since = schedule_of(link)->now;
    if (packet->answered) {
        packet->answered(packet->argument, packet->reply);
    }
}

static void reach_sidecar(void *argument)
{
    struct link *link = argument;
    struct host *host = link->host;
    if (link->closed || !loop_enter(&host->loop, reach_sidecar, link)) {
        return;
    }
    bool cut = host_is_cut_from(host, link->server);
    if (cut && !host->cut->refuses) {
        schedule_at(schedule_of(link), host->cut->until, reach_sidecar, link);
        return;
    }
    struct packet *packet = take(&link->down);
    if (cut || (!packet->reply && !packet->channel.data)) {
        link->events.broken(link->events.context, "the connection was reset");
    } else if (packet->reply) {
        deliver_reply(link, packet);
    } else {
        link->events.pushed(link->events.context, packet->channel,
                            packet->message.data ? &packet->message : NULL);
    }
}

struct echo {
    struct link *link;
    struct text channel, message;
    nanos until;
};

/* It comes again and again, so that it meets whatever its pod goes through next. */
static void send_echo(void *argument)
{
    struct echo *echo = argument;
    struct link *link = echo->link;
    struct schedule *schedule = schedule_of(link);
    if (schedule->now < echo->until && !link->closed) {
        struct packet *packet = new_packet(link, 0);
        packet->channel = echo->channel;
        packet->message = echo->message;
        carry(link, &link->down, packet, reach_sidecar);
        schedule_after(schedule, 5 * MILLISECOND, send_echo, echo);
    }
}

/* A message that grants must be safe however late it comes, and however often. */
static void echo_later(struct link *link, struct text channel, struct text message)
{
    struct schedule *schedule = schedule_of(link);
    const struct weather *weather = link->host->weather;
    nanos at =
        schedule->now + (random_percent(schedule, 80)
                             ? (nanos)random_below(schedule, STORE_RESERVATION)
                             : random_duration(schedule, MICROSECOND, weather->longest_stall));
    struct echo *echo = schedule_allocate(schedule, sizeof *echo);
    *echo = (struct echo){link, channel, message,
                          clock_min(at + STORE_RESERVATION, weather->healed_at)};
    schedule_at(schedule, at, send_echo, echo);
}

static void pushed(struct client *client, struct text channel, const struct text *message)
{
    struct link *link = CONTAINER_OF(client, struct link, client);
    if (message && text_starts_with(*message, text_of(SCRIPT_NEWS_GRANTED)) &&
        mishap(link, link->host->weather->lost_messages)) {
        echo_later(link, channel, *message);
    }
    if (message && mishap(link, link->host->weather->lost_messages)) {
        TRACE(schedule_of(link), "  pod %u misses that message", link->host->loop.pod);
    } else if (!link->closed && !link->host->loop.ended) {
        struct packet *packet = new_packet(link, 0);
        packet->channel = channel;
        packet->message = message ? *message : packet->message;
        carry(link, &link->down, packet, reach_sidecar);
    }
}

static void dropped(struct client *client, bool silent)
{
    drop(CONTAINER_OF(client, struct link, client), silent);
}

/* --- Up, to the server --- */

static bool is_check_in(const struct packet *packet)
{
    for (size_t i = 0; i < packet->count; i++) {
        if (text_equal(packet->words[i], text_of("tolerance"))) {
            return true;
        }
    }
    return false;
}

static void reach_server(void *argument)
{
    struct link *link = argument;
    struct host *host = link->host;
    struct server *server = link->server;
    bool cut = host_is_cut_from(host, server);
    nanos held_until =
        clock_max(server->frozen_until, cut && !host->cut->refuses ? host->cut->until : 0);
    if (schedule_of(link)->now < held_until) {
        schedule_at(schedule_of(link), held_until, reach_server, link);
        return;
    }
    struct packet *packet = take(&link->up);
    if (breaks(link)) {
        return;
    }
    if (cut || link->dropped || !server_is_up(server)) {
        drop(link, false);
        return;
    }
    if (!link->accepted) {
        link->accepted = true;
        server_accept(server, &link->client);
    }
    packet->reply = server_execute(&link->client, packet->count, packet->words);
    trace_command(schedule_of(link), host->loop.pod, server, packet->count, packet->words,
                  packet->reply);
    if (host->cut->after_check_in && is_check_in(packet)) {
        host->cut->after_check_in = false;
        host_test_links(host);
    }
    if (link->closed) {
        server_forget(&link->client);
    } else if (!breaks(link)) {
        carry(link, &link->down, packet, reach_sidecar);
    }
}

void link_ask(struct link *link, size_t count, const struct text *words, redis_reply_fn *answered,
              void *argument)
{
    struct schedule *schedule = schedule_of(link);
    struct scripts *scripts = link->host->deployment->scripts;
    struct packet *packet = new_packet(link, count);
    packet->answered = answered;
    packet->argument = argument;
    packet->count = count;
    for (size_t i = 0; i < count; i++) {
        bool is_script = i == 1 && text_equal(words[0], text_of("EVAL"));
        packet->words[i] = is_script ? scripts_source(scripts, scripts_add(scripts, words[i]))
                                     : schedule_keep(schedule, words[i]);
    }
    if (list_empty(&link->owed)) {
        link->owing_since = schedule->now;
    }
    list_append(&link->owed, &packet->owed);
    if (!link->watched) {
        link->watched = true;
        schedule_after(schedule, link->timeout, watch, link);
    }
    if (!link->host->loop.ended) {
        carry(link, &link->up, packet, reach_server);
    }
}

/* --- Opening and closing --- */

struct link *link_new(struct host *host, struct server *server, nanos timeout,
                      struct link_events events)
{
    struct schedule *schedule = host->loop.schedule;
    struct link *link = schedule_allocate(schedule, sizeof *link);
    *link = (struct link){.host = host,
                          .server = server,
                          .client = {.pushed = pushed, .dropped = dropped},
                          .events = events,
                          .timeout = timeout};
    link->up.last_arrival = schedule->now + 3 * host->weather->latency; /* after the handshake */
    list_init(&link->client.link);
    list_init(&link->up.packets);
    list_init(&link->down.packets);
    list_init(&link->owed);
    list_append(&host->links, &link->place);
    return link;
}

struct server *link_server(const struct link *link)
{
    return link->server;
}

static void give_up(void *argument)
{
    struct link *link = argument;
    if (!link->closed && loop_enter(&link->host->loop, give_up, link)) {
        link->events.broken(link->events.context, link->given_up);
    }
}

void link_give_up(struct link *link, const char *why)
{
    link->given_up = schedule_keep(schedule_of(link), text_of(why)).data;
    schedule_after(schedule_of(link), 0, give_up, link);
}

void link_close(struct link **owned)
{
    struct link *link = *owned;
    if (!link) {
        return;
    }
    *owned = NULL;
    link->closed = true;
    list_remove(&link->place);
    server_forget(&link->client);
    for (struct list *owed; (owed = list_pop(&link->owed));) {
        const struct packet *packet = CONTAINER_OF(owed, struct packet, owed);
        if (packet->answered) {
            packet->answered(packet->argument, NULL);
        }
    }
}

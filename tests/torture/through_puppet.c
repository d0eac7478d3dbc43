/* Makes worker.c take its locks through a package. The linker's --wrap sends its calls here, and
 * they go on to the package's puppet; see tests/conformance/README.md.
 *
 * $TORTURE_PUPPET is the puppet's command, as a JSON array. Revoking stays with the C library. */
#include "client/sidelock.h"
#include "common/clock.h"
#include "sidecar/process/must.h"

#include <fcntl.h>
#include <jansson.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WORDS_MAX = 32,
    KEY_SIZE = 32,
    ERROR_SIZE = 400
};

static struct {
    pid_t pid;
    FILE *orders, *lines;
    pthread_t reader;
    pthread_mutex_t writing;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    json_int_t last_id;
    json_t *answers; /* by call, until they are taken */
    json_t *leases;  /* by call, from the grant to the first unlock: `held_at`, and any `loss` */
    bool is_shut_down, is_closing;
} puppet = {
    .writing = PTHREAD_MUTEX_INITIALIZER,
    .mutex = PTHREAD_MUTEX_INITIALIZER,
    .changed = PTHREAD_COND_INITIALIZER,
};

static _Thread_local char last_error[ERROR_SIZE];

static json_int_t number_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* Valid until this thread's next call. */
static const char *key_of(uint64_t id)
{
    static _Thread_local char key[KEY_SIZE];
    snprintf(key, sizeof key, "%ju", (uintmax_t)id);
    return key;
}

static void *read_lines(void *unused)
{
    for (json_t *line; (line = json_loadf(puppet.lines, JSON_DISABLE_EOF_CHECK, NULL));) {
        pthread_mutex_lock(&puppet.mutex);
        if (number_in(line, "id")) {
            json_object_set_new(puppet.answers, key_of(number_in(line, "id")), line);
        } else {
            json_t *lease = json_object_get(puppet.leases, key_of(number_in(line, "lost")));
            json_object_set_new(lease, "loss", line);
        }
        pthread_cond_broadcast(&puppet.changed);
        pthread_mutex_unlock(&puppet.mutex);
    }
    pthread_mutex_lock(&puppet.mutex);
    MUST(puppet.is_closing);
    pthread_mutex_unlock(&puppet.mutex);
    return unused;
}

/* Takes over the order. Not every client can shut down, so a shutdown only abandons a lock call,
 * which then gives NULL. The close that follows cancels it. */
static json_t *call(json_t *order)
{
    bool is_lock = json_object_get(order, "names") != NULL;
    pthread_mutex_lock(&puppet.mutex);
    json_int_t id = ++puppet.last_id;
    if (is_lock) {
        json_object_set_new(puppet.leases, key_of(id), json_pack("{sI}", "held_at", clock_now()));
    }
    pthread_mutex_unlock(&puppet.mutex);

    json_object_set_new(order, "id", json_integer(id));
    pthread_mutex_lock(&puppet.writing);
    MUST(json_dumpf(order, puppet.orders, 0) == 0);
    MUST(fputc('\n', puppet.orders) == '\n' && fflush(puppet.orders) == 0);
    pthread_mutex_unlock(&puppet.writing);
    json_decref(order);

    pthread_mutex_lock(&puppet.mutex);
    json_t *answer;
    while (!(answer = json_object_get(puppet.answers, key_of(id))) &&
           !(is_lock && puppet.is_shut_down)) {
        pthread_cond_wait(&puppet.changed, &puppet.mutex);
    }
    json_incref(answer);
    json_object_del(puppet.answers, key_of(id));
    pthread_mutex_unlock(&puppet.mutex);
    return answer;
}

static json_t *call_on(const sidelock_lease *lease, const char *name)
{
    return call(json_pack("{ss sI}", "call", name, "lease", (json_int_t)lease->id));
}

/* Takes over the answer. A puppet that says "crashed" ends the worker. */
static sidelock_result result_of(json_t *answer)
{
    const char *name = answer ? json_string_value(json_object_get(answer, "result")) : "cancelled";
    const char *error = json_string_value(json_object_get(answer, "error"));
    error = error ? error : "-";
    snprintf(last_error, sizeof last_error, "%.*s", (int)strcspn(error, "\n"), error);
    sidelock_result result = SIDELOCK_OK;
    while (strcmp(name, sidelock_result_name(result)) != 0) {
        if (result++ == SIDELOCK_DONE) {
            fprintf(stderr, "the puppet says %s: %s\n", name, error);
            abort();
        }
    }
    json_decref(answer);
    return result;
}

/* Whether the lease was known. */
static bool forget(uint64_t id)
{
    pthread_mutex_lock(&puppet.mutex);
    bool was_known = json_object_del(puppet.leases, key_of(id)) == 0;
    pthread_mutex_unlock(&puppet.mutex);
    return was_known;
}

static void start_puppet(void)
{
    json_t *command = json_loads(getenv("TORTURE_PUPPET"), 0, NULL);
    MUST(json_array_size(command) > 0 && json_array_size(command) < WORDS_MAX);
    char *words[WORDS_MAX];
    for (size_t i = 0; i < WORDS_MAX; i++) {
        words[i] = (char *)json_string_value(json_array_get(command, i));
    }
    int orders[2], lines[2];
    MUST(pipe2(orders, O_CLOEXEC) == 0 && pipe2(lines, O_CLOEXEC) == 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, orders[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, lines[1], STDOUT_FILENO);
    MUST(posix_spawnp(&puppet.pid, words[0], &actions, NULL, words, environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    json_decref(command);
    close(orders[0]);
    close(lines[1]);
    puppet.orders = fdopen(orders[1], "w");
    puppet.lines = fdopen(lines[0], "r");
    puppet.answers = json_object();
    puppet.leases = json_object();
}

static void add_option(json_t *order, const char *name, int64_t value)
{
    if (value != 0) {
        json_object_set_new(order, name, json_integer(value));
    }
}

static json_t *lock_order(const char *name, int64_t wait_ms, const sidelock_lock_options *options)
{
    json_t *names = json_pack("[s]", name);
    for (size_t i = 0; i < options->more_name_count; i++) {
        json_array_append_new(names, json_string(options->more_names[i]));
    }
    json_t *order = json_pack("{ss so sI ss sb ss*}", "call", "lock", "names", names, "wait_ms",
                              (json_int_t)wait_ms, "owner", key_of(gettid()), "shared",
                              options->shared, "value", options->value);
    add_option(order, "permits", options->permits);
    add_option(order, "max_hold_ms", options->max_hold_ms);
    add_option(order, "min_hold_ms", options->min_hold_ms);
    add_option(order, "crash_delay_ms", options->crash_delay_ms);
    return order;
}

static sidelock_loss reason_in(const json_t *loss)
{
    static const char *const reasons[] = {"", "unconfirmed", "gone", "max_hold", "revoked"};
    const char *reason = json_string_value(json_object_get(loss, "reason"));
    for (sidelock_loss each = SIDELOCK_LOSS_REVOKED; reason && each != SIDELOCK_LOSS_NONE; each--) {
        if (strcmp(reason, reasons[each]) == 0) {
            return each;
        }
    }
    return SIDELOCK_LOSS_NONE;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,misc-unused-parameters): the linker chooses the names.
 */
#pragma GCC diagnostic ignored "-Wunused-parameter"

sidelock_result __real_sidelock_open(sidelock **handle, const char *socket_path);
void __real_sidelock_close(sidelock *handle);

sidelock_result __wrap_sidelock_open(sidelock **handle, const char *socket_path)
{
    start_puppet();
    /* SIGTERM is for the main thread, which waits for it. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    MUST(pthread_create(&puppet.reader, NULL, read_lines, NULL) == 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    MUST(result_of(call(json_pack("{ss}", "call", "open"))) == SIDELOCK_OK);
    return __real_sidelock_open(handle, socket_path);
}

void __wrap_sidelock_shutdown(sidelock *handle)
{
    pthread_mutex_lock(&puppet.mutex);
    puppet.is_shut_down = true;
    pthread_cond_broadcast(&puppet.changed);
    pthread_mutex_unlock(&puppet.mutex);
}

void __wrap_sidelock_close(sidelock *handle)
{
    pthread_mutex_lock(&puppet.mutex);
    puppet.is_closing = true;
    pthread_mutex_unlock(&puppet.mutex);
    fclose(puppet.orders);
    int status;
    MUST(waitpid(puppet.pid, &status, 0) == puppet.pid && status == 0);
    pthread_join(puppet.reader, NULL);
    __real_sidelock_close(handle);
}

const char *__wrap_sidelock_last_error(void)
{
    return last_error;
}

sidelock_result __wrap_sidelock_lock(sidelock *handle, const char *name, int64_t wait_ms,
                                     const sidelock_lock_options *options, sidelock_lease *lease)
{
    json_t *answer = call(lock_order(name, wait_ms, options));
    *lease = (sidelock_lease){number_in(answer, "id"), number_in(answer, "token")};
    sidelock_result result = result_of(answer);
    if (result != SIDELOCK_OK) {
        forget(lease->id);
    }
    return result;
}

/* A package may pass over a second unlock in silence. The checker sees whether it did harm. */
sidelock_result __wrap_sidelock_unlock(sidelock *handle, const sidelock_lease *lease)
{
    sidelock_result result = result_of(call_on(lease, "unlock"));
    return forget(lease->id) ? result : SIDELOCK_NOT_HELD;
}

sidelock_result __wrap_sidelock_downgrade(sidelock *handle, const sidelock_lease *lease)
{
    return result_of(call_on(lease, "downgrade"));
}

int64_t __wrap_sidelock_valid_for(sidelock *handle, const sidelock_lease *lease)
{
    nanos asked_at = clock_now();
    json_t *state = call_on(lease, "state");
    int64_t left_ms = number_in(state, "valid_for_ms");
    MUST(result_of(state) == SIDELOCK_OK);
    if (left_ms > 0) {
        pthread_mutex_lock(&puppet.mutex);
        json_object_set_new(json_object_get(puppet.leases, key_of(lease->id)), "held_at",
                            json_integer(asked_at));
        pthread_mutex_unlock(&puppet.mutex);
    }
    return left_ms;
}

bool __wrap_sidelock_held(sidelock *handle, const sidelock_lease *lease)
{
    return __wrap_sidelock_valid_for(handle, lease) > 0;
}

/* The word of a loss was some time on its way. So the time to stop counts from the last moment
 * that is known to be before the loss, and is never more than the package gave. */
sidelock_loss __wrap_sidelock_lost(sidelock *handle, const sidelock_lease *lease,
                                   int64_t *stop_within_ms)
{
    pthread_mutex_lock(&puppet.mutex);
    const json_t *known = json_object_get(puppet.leases, key_of(lease->id));
    const json_t *loss = json_object_get(known, "loss");
    nanos ends_at = number_in(known, "held_at") + number_in(loss, "stop_within_ms") * MILLISECOND;
    sidelock_loss reason = reason_in(loss);
    pthread_mutex_unlock(&puppet.mutex);
    if (stop_within_ms) {
        nanos left = ends_at - clock_now();
        *stop_within_ms = left > 0 ? left / MILLISECOND : 0;
    }
    return reason;
}
/* NOLINTEND(bugprone-reserved-identifier,misc-unused-parameters) */

/* The lock script's answers, and Redis's errors. */
#include "sidecar/redis/reply.h"
#include "sidecar/store/answer.h"
#include "tests/fuzz/resp.h"

#define BIT(outcome) (1U << (outcome))

static const unsigned successes[] = {
    [STORE_ACQUIRE] = BIT(STORE_GRANTED) | BIT(STORE_BUSY),
    [STORE_RENEW] = BIT(STORE_GRANTED) | BIT(STORE_GONE) | BIT(STORE_REVOKED),
    [STORE_RELEASE] = BIT(STORE_DONE) | BIT(STORE_GONE) | BIT(STORE_REVOKED),
    [STORE_INSPECT] = BIT(STORE_DONE),
    [STORE_REVOKE] = BIT(STORE_DONE),
    [STORE_BLOCKED] = BIT(STORE_DONE),
    [STORE_BLOCKAGES] = BIT(STORE_DONE),
};

static void check_view(const struct store_view *view)
{
    MUST(view->holders_shown <= STORE_SHOWN_MAX && view->waiting_shown <= STORE_SHOWN_MAX);
    for (size_t i = 0; i < view->holders_shown; i++) {
        const struct store_holder *holder = &view->holders[i];
        MUST(holder->identity.data[holder->identity.size] == '\0');
        MUST(holder->age >= -1 && holder->remaining >= -1 && holder->remaining < NEVER);
        MUST(holder->client.size <= LABEL_SIZE_MAX && holder->value.size <= VALUE_SIZE_MAX);
        MUST(!holder->done || (holder->succeeded_ago >= 0 && holder->remaining >= 0));
    }
    for (size_t i = 0; i < view->waiting_shown; i++) {
        MUST(view->waiting[i].data[view->waiting[i].size] == '\0');
    }
}

static void check_answer(enum store_verb verb, const redisReply *reply)
{
    struct answer answer;
    answer_read(&answer, &(struct store_op){.verb = verb}, reply);
    const struct store_result *result = &answer.result;
    if (result->outcome == STORE_FAILED || result->outcome == STORE_INVALID) {
        MUST(strlen(result->message) > 0);
        return;
    }
    MUST(successes[verb] & BIT(result->outcome));
    if (result->outcome == STORE_GRANTED) {
        MUST(reply->type == REDIS_REPLY_INTEGER || reply_is(reply_at(reply, 0), "granted"));
        MUST(verb != STORE_ACQUIRE || result->token > 0);
    } else if (result->outcome == STORE_BUSY) {
        MUST(result->retry_after > 0 && result->retry_after < NEVER && result->remaining >= 0);
    }
    MUST(result->view || verb != STORE_INSPECT);
    if (result->view) {
        check_view(result->view);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    redisReply *reply = fuzz_reply(fuzz_text(data, size));
    for (enum store_verb verb = STORE_ACQUIRE; reply && verb <= STORE_BLOCKAGES; verb++) {
        check_answer(verb, reply);
    }
    freeReplyObject(reply);

    char *error = fuzz_string(data, size);
    char explained[REDIS_MESSAGE_SIZE];
    MUST(!strstr(answer_explain_error(error, explained), ", with args beginning"));
    free(error);
    return 0;
}

#include "tests/simulation/network/trace.h"

#include "sidecar/process/must.h"

static void print_text(FILE *out, struct text text)
{
    fputc('"', out);
    for (size_t i = 0; i < text.size; i++) {
        fputc(text.data[i] < ' ' ? ' ' : text.data[i], out);
    }
    fputc('"', out);
}

static void print_reply(FILE *out, const redisReply *reply) /* NOLINT(misc-no-recursion) */
{
    fputc(' ', out);
    if (reply->type == REDIS_REPLY_ARRAY) {
        fputc('[', out);
        for (size_t i = 0; i < reply->elements; i++) {
            print_reply(out, reply->element[i]);
        }
        fputs(" ]", out);
    } else if (reply->type == REDIS_REPLY_INTEGER) {
        fprintf(out, "%lld", reply->integer);
    } else if (reply->type == REDIS_REPLY_NIL) {
        fputs("nil", out);
    } else {
        print_text(out, (struct text){reply->str, reply->len});
    }
}

void trace_command(const struct schedule *schedule, unsigned pod, const struct server *server,
                   size_t count, const struct text *words, const redisReply *reply)
{
    if (!schedule->tracing) {
        return;
    }
    char *line;
    size_t size;
    FILE *out = must_allocate(open_memstream(&line, &size));
    bool is_script = text_starts_with(words[0], text_of("EVAL"));
    fputs(words[0].data, out);
    for (size_t i = is_script ? 3 : 1; i < count; i++) {
        fputc(' ', out);
        print_text(out, words[i]);
    }
    fputs(" ->", out);
    print_reply(out, reply);
    fclose(out);
    trace_line(schedule, "  redis %u, from pod %u: %s", server->number, pod, line);
    free(line);
}

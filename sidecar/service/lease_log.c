#include "sidecar/service/lease_log.h"

#include <inttypes.h>

#include "sidecar/history/words.h"
#include "sidecar/process/log.h"
#include "sidecar/process/timer.h"

static void write_line(const struct core_record *record)
{
    bool is_lease = record->ending != CORE_ENDING_WAIT;
    struct log_field fields[7], *next = fields;
    *next++ = (struct log_field){"how", LOG_WORD, .word = words_ending(record)};
    *next++ = (struct log_field){"names", LOG_TEXTS, .texts = record->names,
                                 .number = record->name_count};
    *next++ = (struct log_field){"client", LOG_TEXT, .texts = &record->client};
    if (record->owner.size > 0) {
        *next++ = (struct log_field){"owner", LOG_TEXT, .texts = &record->owner};
    }
    if (is_lease) {
        *next++ = (struct log_field){"token", LOG_NUMBER, .number = record->token};
    }
    if (!record->is_resumed) {
        *next++ =
            (struct log_field){"waited_ms", LOG_MILLISECONDS, .number = (uint64_t)record->waited};
    }
    if (is_lease) {
        *next++ = (struct log_field){"held_ms", LOG_MILLISECONDS, .number = (uint64_t)record->held};
    }
    log_fields(journal_is_loss(record) ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
               is_lease ? "lease ended" : "wait ended", fields, (size_t)(next - fields));
}

static void summarise(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    struct journal *journal = timer->data;
    log_write(journal->lost.left_out > 0 ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
              "too many to log: %" PRIu64 " more leases were lost, and %" PRIu64
              " more waits or leases took long; see `sidelock top`",
              journal->lost.left_out, journal->slow.left_out);
    journal->lost.left_out = journal->slow.left_out = 0;
}

void lease_log_start(struct lease_log *log, struct ev_loop *loop, bool takes_all)
{
    *log = (struct lease_log){.loop = loop, .journal.takes_all = takes_all};
    timer_init(&log->summary, summarise, &log->journal);
}

void lease_log_add(struct lease_log *log, const struct core_record *record, nanos now)
{
    struct journal *journal = &log->journal;
    if (journal_takes(journal, record, now)) {
        write_line(record);
    } else if (journal->lost.left_out + journal->slow.left_out > 0 &&
               !ev_is_active(&log->summary) && !ev_is_pending(&log->summary)) {
        timer_set(log->loop, &log->summary, SECOND);
    }
}

void lease_log_stop(struct lease_log *log)
{
    ev_timer_stop(log->loop, &log->summary);
    if (log->journal.lost.left_out + log->journal.slow.left_out > 0) {
        summarise(log->loop, &log->summary, 0);
    }
}

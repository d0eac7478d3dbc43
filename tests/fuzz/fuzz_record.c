/* What a primary's record answers and announces, and the lines of its roster. */
#include "sidecar/store/record.h"
#include "tests/fuzz/resp.h"

static bool is_within(struct text part, struct text whole)
{
    return part.size == 0 ||
           (part.data >= whole.data && part.data + part.size <= whole.data + whole.size);
}

static void check_report(const redisReply *reply)
{
    struct report report;
    if (!record_read_report(reply, &report)) {
        return;
    }
    if (report.kind == REPORT_PLACE) {
        MUST(report.place == PLACE_NONE || (report.place >= 0 && report.place < REDIS_SLOTS));
    } else if (report.kind == REPORT_LISTED) {
        MUST(report.epoch != 0 && report.cause < CAUSES);
        MUST(report.now > 0 && report.looked >= 0 && report.until >= 0 && report.lead >= 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text text = fuzz_text(data, size);
    redisReply *reply = fuzz_reply(text);
    check_report(reply);
    freeReplyObject(reply);

    struct notice notice;
    if (record_read_notice(text, &notice)) {
        MUST(notice.base != 0 && is_within(notice.entry, text));
    }

    uint64_t instance;
    struct store_pod pod;
    if (record_read_pod(text, 1000 * SECOND, &instance, &pod)) {
        MUST(pod.identity.size > 0 && is_within(pod.identity, text));
        MUST(is_within(pod.version, text) && pod.state <= STORE_POD_GONE);
        MUST(pod.ttl >= 0 && pod.settle >= 0 && pod.heard_ago >= -1);
    }
    return 0;
}

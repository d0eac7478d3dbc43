/* Diagnose. An inspection goes first, so that the store has connected and checked Redis afresh;
 * then comes the survey. Each has a time limit, after which the call goes on with what it has. */
#include "sidecar/doctor/doctor.h"
#include "sidecar/process/must.h"
#include "sidecar/process/timer.h"
#include "sidecar/service/handlers.h"
#include "sidecar/service/inquiry.h"
#include "sidecar/service/messages.h"

#define SURVEY_TIME_LIMIT (3 * SECOND)

enum {
    DIAGNOSIS_WEIGHT = SERVICE_QUESTIONS_MAX / 64,
    INSPECTIONS_MAX = 200,
};

struct diagnosis {
    struct inquiry inquiry;
    unsigned inspections;
    bool surveying;
    struct survey survey;
    Sidelock__V1__DiagnoseResponse response;
};

static void add_finding(void *argument, const struct finding *finding)
{
    static const Sidelock__V1__Severity severities[] = {
        [SEVERITY_OK] = SIDELOCK__V1__SEVERITY__SEVERITY_OK,
        [SEVERITY_WARNING] = SIDELOCK__V1__SEVERITY__SEVERITY_WARNING,
        [SEVERITY_FAILURE] = SIDELOCK__V1__SEVERITY__SEVERITY_FAILURE,
    };
    struct diagnosis *diagnosis = argument;
    struct arena *arena = &diagnosis->inquiry.arena;
    Sidelock__V1__Finding *message = message_allocate(arena, 1, sizeof *message);
    *message = (Sidelock__V1__Finding)SIDELOCK__V1__FINDING__INIT;
    message->severity = severities[finding->severity];
    message->subject = message_text(arena, text_of(finding->subject));
    message->detail = message_text(arena, text_of(finding->detail));
    message->remedy = message_text(arena, text_of(finding->remedy));
    MUST(diagnosis->response.n_findings < doctor_findings_max(&diagnosis->survey));
    diagnosis->response.findings[diagnosis->response.n_findings++] = message;
}

static void reply(struct diagnosis *diagnosis)
{
    struct inquiry *inquiry = &diagnosis->inquiry;
    if (!inquiry->rpc) {
        return;
    }
    struct store_status status;
    store_status(inquiry->service->store, &status);
    diagnosis->response = (Sidelock__V1__DiagnoseResponse)SIDELOCK__V1__DIAGNOSE_RESPONSE__INIT;
    diagnosis->response.findings = message_allocate(
        &inquiry->arena, doctor_findings_max(&diagnosis->survey), sizeof(Sidelock__V1__Finding *));
    doctor_report(&diagnosis->survey, &status, add_finding, diagnosis);
    inquiry_reply(inquiry, &diagnosis->response.base);
}

static void survey_finished(void *argument)
{
    struct diagnosis *diagnosis = argument;
    reply(diagnosis);
    inquiry_put(&diagnosis->inquiry);
}

static void begin_survey(struct diagnosis *diagnosis)
{
    struct inquiry *inquiry = &diagnosis->inquiry;
    if (diagnosis->surveying || !inquiry->rpc) {
        return;
    }
    const struct service *service = inquiry->service;
    diagnosis->surveying = true;
    inquiry->references++;
    timer_set(service->loop, &inquiry->limit, SURVEY_TIME_LIMIT);
    survey_begin(&diagnosis->survey, service->store, service->config, &inquiry->arena,
                 survey_finished, diagnosis);
}

static void time_is_up(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct diagnosis *diagnosis = timer->data;
    (diagnosis->surveying ? reply : begin_survey)(diagnosis);
}

/* A sidecar that has just started answers inspections some round trips before its first look has
 * arrived. To report it as not ready would be true, and of no use. */
static void inspected(struct inquiry *inquiry, const struct store_op *op,
                      const struct store_result *result)
{
    struct diagnosis *diagnosis = CONTAINER_OF(inquiry, struct diagnosis, inquiry);
    if (diagnosis->surveying || !inquiry->rpc) {
        return;
    }
    struct store_status status;
    store_status(inquiry->service->store, &status);
    if (result->outcome == STORE_DONE && status.state == STORE_CONNECTING &&
        ++diagnosis->inspections < INSPECTIONS_MAX) {
        inquiry_ask(inquiry, &(struct store_op){STORE_INSPECT, .name = op->name}, inspected);
    } else {
        begin_survey(diagnosis);
    }
}

void handle_diagnose(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    (void)request;
    struct diagnosis *diagnosis = inquiry_new(context, call, sizeof *diagnosis, DIAGNOSIS_WEIGHT);
    if (!diagnosis) {
        return;
    }
    /* Silence is a finding here, and no reason to fail the call. */
    ev_set_cb(&diagnosis->inquiry.limit, time_is_up);
    const struct store_op op = {STORE_INSPECT, .name = text_of(NAME_RESERVED "doctor")};
    inquiry_ask(&diagnosis->inquiry, &op, inspected);
    inquiry_put(&diagnosis->inquiry);
}

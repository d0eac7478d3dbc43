#include "sidecar/rpc/health.h"

#include <grpc/health/v1/health.pb-c.h>

typedef Grpc__Health__V1__HealthCheckRequest Request;
typedef Grpc__Health__V1__HealthCheckResponse Response;

static bool is_known(const struct rpc_service *subject, const ProtobufCMessage *request)
{
    const char *name = ((const Request *)request)->service;
    return name[0] == '\0' || strcmp(name, subject->name) == 0;
}

static void check(void *subject, struct rpc_call *call, const ProtobufCMessage *request)
{
    if (!is_known(subject, request)) {
        rpc_finish(call, RPC_NOT_FOUND, "unknown service; leave the name empty");
        return;
    }
    Response response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    response.status = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVING;
    rpc_reply(call, &response.base);
}

/* The status never changes, so the stream just stays open for as long as the sidecar lives. */
static void watch(void *subject, struct rpc_call *call, const ProtobufCMessage *request)
{
    Response response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    response.status =
        is_known(subject, request)
            ? GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVING
            : GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVICE_UNKNOWN;
    rpc_send(call, &response.base);
}

struct rpc_service health_service(struct rpc_service *subject)
{
    static const struct rpc_method methods[] = {
        {"Check", &grpc__health__v1__health_check_request__descriptor, RPC_UNARY, check,
         rpc_is_upkeep},
        {"Watch", &grpc__health__v1__health_check_request__descriptor, RPC_SERVER_STREAM, watch,
         rpc_is_opening},
    };
    return (struct rpc_service){"grpc.health.v1.Health", methods, sizeof methods / sizeof *methods,
                                subject};
}

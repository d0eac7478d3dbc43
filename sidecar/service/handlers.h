/* One handler for each method. The context is the struct service. */
#ifndef SIDELOCK_SERVICE_HANDLERS_H
#define SIDELOCK_SERVICE_HANDLERS_H

#include "sidecar/service/service.h"

rpc_handler_fn handle_open_session;                              /* session.c */
rpc_handler_fn handle_acquire, handle_release, handle_downgrade; /* leases.c */
rpc_handler_fn handle_hold;                                      /* hold.c */
rpc_handler_fn handle_status;                                    /* status.c */
rpc_handler_fn handle_top;                                       /* top.c */
rpc_handler_fn handle_inspect, handle_list, handle_revoke;       /* fleet.c */
rpc_handler_fn handle_watch;                                     /* watch.c */
rpc_handler_fn handle_pods;                                      /* pods.c */
rpc_handler_fn handle_diagnose;                                  /* diagnose.c */

rpc_purpose_fn purpose_of_acquire;

#endif

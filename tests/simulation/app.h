/* An application on the C library's real session, with a clock of its own. It uses every moment
 * that it is given: it works through the grace after a loss. */
#ifndef SIDELOCK_SIMULATION_APP_H
#define SIDELOCK_SIMULATION_APP_H

#include "tests/simulation/connection.h"

/* Starts application `number`, which takes locks until fleet->ends_at. */
void app_start(struct fleet *fleet, unsigned number);

void app_kill(struct app *app);

/* At the end of a run. */
void app_free(struct app *app);

void app_receive(struct message *message);

#endif

/* An application that follows locks.proto to the letter, and uses every moment that it is given:
 * it works through the grace after a loss, and keeps its own deadline from heartbeats. */
#ifndef SIDELOCK_SIMULATION_APP_H
#define SIDELOCK_SIMULATION_APP_H

#include "tests/simulation/connection.h"

/* Starts application `number`, which takes locks until fleet->ends_at. */
void app_start(struct fleet *fleet, unsigned number);

void app_kill(struct app *app);
void app_receive(struct message *message);

#endif

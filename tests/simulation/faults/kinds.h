/* What can go wrong in a run. Each has a name for --faults. */
#ifndef SIDELOCK_SIMULATION_FAULTS_KINDS_H
#define SIDELOCK_SIMULATION_FAULTS_KINDS_H

enum fault {
    /* Applications. */
    FAULT_KILL_APP,
    FAULT_PAUSE_APP,
    FAULT_REVOKE,
    /* Pods. */
    FAULT_DROP_CLIENT,
    FAULT_CRASH,
    FAULT_PAUSE,
    FAULT_CUT,
    FAULT_LEAVE,
    FAULT_VANISH,
    /* One server. */
    FAULT_RESTART,
    FAULT_FREEZE,
    FAULT_FLUSH,
    FAULT_SCRIPT_FLUSH,
    FAULT_EVICT,
    FAULT_CLOCK_FORWARD,
    FAULT_CLOCK_BACK,
    /* Which server is the primary. */
    FAULT_FAILOVER,
    FAULT_OLD_PRIMARY,
    FAULT_REPLACED_REPLICA,
    FAULT_REPOINT,
    FAULT_SENTINELS_DOWN,
    FAULT_SLOT_MOVE,
    /* Sequences that chance would seldom make. */
    FAULT_HIDDEN_JOIN,
    FAULT_EARLY_MOVE,
    FAULT_ROLLBACK,
    FAULT_DEAD_HOLDER,
    FAULT_UNWATCHED_STEP,
    /* Conditions that last. */
    FAULT_WEATHER,
    FAULT_LOST_MESSAGES,
    FAULT_NO_RUN_ID,
    FAULT_SKEW,
    FAULT_TTLS,
    FAULT_SCRAMBLES, /* jobs are short, and the pods often want one name all at once */
    FAULTS,
};

#endif

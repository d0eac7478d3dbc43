/* The numbers and words that the sidecar and its scripts must agree on.
 *
 * C includes this file. In Lua the names are replaced with their values when the scripts are built
 * (cmake/BundleLua.cmake), so each value must be one whole number or one string. */
#ifndef SIDELOCK_LUA_CONSTANTS_H
#define SIDELOCK_LUA_CONSTANTS_H

/* --- The flags of a call of lua/locks. Its first argument has the letters of those that hold. */

#define SCRIPT_FLAG_CLUSTER "c"
#define SCRIPT_FLAG_SHARDED_CHANNELS "s"
#define SCRIPT_FLAG_REDISSON "j"
#define SCRIPT_FLAG_REDLOCK "m"
#define SCRIPT_FLAG_WRITE_BACKS "w"
#define SCRIPT_FLAG_CHECK_EVICTIONS "e"

/* --- The first letter of an operation. The module of each describes the words that follow. */

#define SCRIPT_ACQUIRE "A"
#define SCRIPT_RENEW "N"
#define SCRIPT_RELEASE "R"
#define SCRIPT_INSPECT "I"
#define SCRIPT_REVOKE "V"
#define SCRIPT_BLOCKED "B"

/* The short forms, for an exclusive lock without options. batch.lua says what each stands for. */
#define SCRIPT_PLAIN_ACQUIRE "a"
#define SCRIPT_PLAIN_TRY "t"
#define SCRIPT_PLAIN_RELEASE "r"

/* A message that begins with this goes on with "<serial> <token> <range> <epoch>". */
#define SCRIPT_NEWS_GRANTED "granted "

/* The reply to an operation that was not run, and must be sent with its keys declared. */
#define SCRIPT_SKIPPED "skipped"

/* --- Times and limits --- */

/* How long a lock is reserved for a waiter that has been called; and how long after its request a
 * release may hand the lock over to a waiter. */
#define SCRIPT_RESERVATION_MS 250
/* A waiter that hears of a change, but is not called, asks Redis after this long. The waiters that
 * were called may all be dead. */
#define SCRIPT_BYSTANDER_DELAY_MS 1000
/* A wait can end with BUSY only if a client held the lock within this time of its deadline. */
#define SCRIPT_LATELY_MS 400
/* How long a blockage counts after it was sent; see sidecar/deadlock/blockage.h. */
#define SCRIPT_BLOCKAGE_LIFE_MS 2500
/* No range of tokens is set aside that would end further ahead of the clock than the TTL over this.
 */
#define SCRIPT_TTL_PER_TOKEN_LEAD 8
/* How many sidecars a roster may list. */
#define SCRIPT_ROSTER_MAX 10000

#endif

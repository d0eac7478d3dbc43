/* One line of work for a driver, as KEY=VALUE words. The other drivers read the same words.
 *
 *   lock          the library: here `sidelock` or `hiredis`
 *   pods          an address for each pod, joined by commas: a sidecar's socket, or Redis's
 *                 HOST:PORT. Each pod is a client of its own, and the callers are dealt among them
 *   callers       threads, or calls in flight
 *   seconds       for how long they lock and unlock
 *   style         `blocking`; `async`, on one thread and one pod; or `nowait`, which blocks for the
 *                 lock and not for the unlock
 *   work          `pairs`; or a report in place of the lock: `status`, `list`, `top`, `pods`,
 *                 `inspect`, or `watch` up to its first state
 *   name          the lock's name, to which each caller adds its number unless hot=1
 *   names         how many names a lease takes
 *   name_bytes    pads each name to this length
 *   mode          `exclusive`, `shared`, or `permits` with permits=N
 *   permits_step  each caller's N is this much higher than the last one's; only in the C driver
 *   value_bytes   each lease has a value of this length
 *   once_ms       each lease is a job that succeeds, under a name that has not been used before
 *   depth         a caller takes this many leases, on different names, before it releases them
 *   inner         `exclusive` or `shared`: those after the first re-enter it instead, in this mode
 *   standing      further leases, which the first pod takes beforehand and holds throughout
 *   capacity      how many callers may hold the lock at once; 0 turns that check off
 *   stock         a Redis at which each holder reads NAME:sold and writes it back, one higher
 *   pause_us      a rest after each pair
 *   retry_min_us, retry_max_us    the range of a polling library's delay
 */
#ifndef SIDELOCK_BENCH_JOB_H
#define SIDELOCK_BENCH_JOB_H

enum {
    JOB_MAX_PODS = 64
};

struct job {
    const char *lock, *style, *work, *name, *mode, *inner, *stock;
    const char *pods[JOB_MAX_PODS];
    int pod_count;
    int callers, hot, names, name_bytes, permits, standing, capacity;
    int permits_step, value_bytes, once_ms, depth;
    int pause_us, retry_min_us, retry_max_us;
    double seconds;
};

/* One caller that locks its own name for a second, with Sidelock's default socket. */
struct job job_default(void);

/* Applies words separated by spaces. The job then points into `words`. Exits on a bad one. */
void job_parse(struct job *job, char *words);

/* The names of a caller's lease, which job_free_names frees. */
char **job_names(const struct job *job, int caller);
void job_free_names(const struct job *job, char **names);

#endif

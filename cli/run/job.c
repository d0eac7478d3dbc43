#include "cli/run/job.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/run/notes.h"

/* The kernel tells nobody of a new process group, so the guard looks: this often, or for a huge job
 * so seldom that looking takes one part in SURVEY_SHARE of a core. */
#define SURVEY_INTERVAL (50 * MILLISECOND)
#define SURVEY_SHARE 100

/* The system says only "No such file" for several different mistakes. */
static const char *remedy_for(const char *program, int cause)
{
    if (cause == EACCES) {
        return "; name a file that this user may execute (chmod +x)";
    }
    if (cause != ENOENT) {
        return "";
    }
    if (access(program, F_OK) == 0) {
        return strchr(program, '/') ? "; it exists, but its interpreter or loader does not: check "
                                      "its #! line, also for a CRLF line ending"
                                    : "; it is not in PATH, so put ./ before it";
    }
    if (strchr(program, '\r')) {
        return "; save the calling script with LF line endings, not CRLF";
    }
    return strchr(program, ' ') ? "; give its arguments as separate words, or use -c" : "";
}

static _Noreturn void become_command(const struct run *run, const struct tripwire *tripwire,
                                     pid_t guard)
{
    /* The death signal is for a command that later leaves its own group. */
    if (setpgid(0, 0) != 0 || !tripwire_aim(tripwire, getpid()) || !anchor_bequeath(&run->anchor) ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != guard) {
        output_say("cannot guard the command: %s", strerror(errno));
        _exit(EXIT_SYSTEM);
    }
    if (run->terminal.lends_at_once) {
        terminal_lend(&run->terminal, getpid());
    }
    signals_restore(&run->signals);
    setrlimit(RLIMIT_NOFILE, &run->open_files);
    execvp(run->program[0], run->program);
    int cause = errno;
    output_say("cannot run '%.512s': %s%s", run->program[0], strerror(cause),
               remedy_for(run->program[0], cause));
    _exit(cause == ENOENT || cause == ENOTDIR ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

static void offer_terminal(struct job *job)
{
    if (job->run->terminal.lends_at_once && job->group) {
        job->has_terminal = terminal_lend(&job->run->terminal, job->group);
    }
}

static bool take_terminal_back(struct job *job)
{
    bool taken = job->has_terminal && terminal_take_back(&job->run->terminal, job->group);
    job->has_terminal = false;
    return taken;
}

bool job_start(struct job *job, struct run *run, const struct tripwire *tripwire)
{
    pid_t guard = getpid();
    pid_t command = fork();
    if (command == 0) {
        become_command(run, tripwire, guard);
    }
    if (command < 0) {
        return false;
    }
    *job = (struct job){.run = run,
                        .command = command,
                        .group = command,
                        .survey_at = clock_now() + SURVEY_INTERVAL};
    /* Both processes do this, so that neither has to wait for the other. */
    setpgid(command, command);
    offer_terminal(job);
    return true;
}

static nanos processor_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * SECOND + used.tv_nsec;
}

nanos job_survey(struct job *job, struct tripwire *tripwire, nanos now)
{
    if (now < job->survey_at) {
        return job->survey_at;
    }
    nanos began = processor_time();
    tripwire_forget_empty_groups(tripwire);
    struct descendants found = {0};
    descendants_walk(&found);
    for (size_t i = 0; i < descendants_count(&found); i++) {
        pid_t group = descendants_group(&found, i);
        /* The front's group may hold the caller's script. One of another namespace shows as 0. */
        if (group > 0 && group != job->group && group != job->run->terminal.front_group) {
            tripwire_add_group(tripwire, group);
        }
    }
    descendants_free(&found);
    job->survey_at = now + clock_max(SURVEY_INTERVAL, SURVEY_SHARE * (processor_time() - began));
    return job->survey_at;
}

static void signal_group(const struct job *job, int signal)
{
    if (job->group) {
        kill(-job->group, signal);
    }
}

/* Those that need no search. */
static void signal_command_and_group(const struct job *job, int signal)
{
    signal_group(job, signal);
    if (job->command && getpgid(job->command) != job->group) {
        kill(job->command, signal);
    }
}

void job_terminate(struct job *job)
{
    signal_command_and_group(job, SIGTERM);
    signal_command_and_group(job, SIGCONT);
    descendants_search(&job->descendants);
    descendants_signal(&job->descendants, SIGTERM, job->group);
    descendants_signal(&job->descendants, SIGCONT, job->group);
}

/* On a crowded machine a search can outlast the lease, so those that are known go first. */
void job_kill(struct job *job)
{
    signal_command_and_group(job, SIGKILL);
    descendants_signal(&job->descendants, SIGKILL, job->group);
    descendants_search(&job->descendants);
    descendants_signal(&job->descendants, SIGKILL, job->group);
}

static void resume(struct job *job)
{
    offer_terminal(job);
    signal_group(job, SIGCONT);
}

static void follow_stop(struct job *job, int signal)
{
    const struct terminal *terminal = &job->run->terminal;
    bool wants_terminal = terminal->descriptor >= 0 && (signal == SIGTTIN || signal == SIGTTOU);
    if (wants_terminal && terminal_lend(terminal, job->group)) {
        job->has_terminal = true;
        signal_group(job, SIGCONT);
    } else if (take_terminal_back(job) || wants_terminal) {
        notes_tell(job->run->channel, NOTE_STOP_GROUP, wants_terminal ? signal : SIGTSTP);
    } else {
        notes_tell(job->run->channel, NOTE_STOPPED, signal);
    }
}

static void follow_end(struct job *job, int status)
{
    job->command = 0;
    job->status = status;
    bool interrupted = WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
    if (interrupted && job->has_terminal && !job->passed_interrupt) {
        notes_tell(job->run->channel, NOTE_INTERRUPTED, SIGINT);
    }
}

bool job_reap(struct job *job)
{
    int status;
    pid_t child;
    while ((child = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0) {
        if (child == job->command && WIFSTOPPED(status)) {
            follow_stop(job, WSTOPSIG(status));
        } else if (child == job->command) {
            follow_end(job, status);
        }
    }
    if (!job->command && job->group && kill(-job->group, 0) != 0 && errno == ESRCH) {
        job->group = 0;
    }
    return child == 0;
}

/* What a terminal or a supervisor means for a whole job. The others mean something different to
 * each program, and would kill most of the command's children. */
static bool is_for_group(int signal)
{
    return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM ||
           signal == SIGWINCH || signals_is_stop(signal);
}

void job_pass_signal(struct job *job, int signal)
{
    job->passed_interrupt |= signal == SIGINT;
    if (signal == SIGCONT) {
        resume(job);
    } else if ((signal == SIGTTIN || signal == SIGTTOU) && take_terminal_back(job)) {
        /* Another process of the front's group, such as a pager, has touched the terminal. */
        job->run->terminal.lends_at_once = false;
        kill(job->run->terminal.front_group > 1 ? -job->run->terminal.front_group : job->run->front,
             SIGCONT);
    } else if (is_for_group(signal)) {
        signal_group(job, signal);
    } else if (job->command) {
        kill(job->command, signal);
    }
}

/* A command that waits for a terminal which no shell will ever give it would keep the lock forever.
 * Hang it up, as the kernel does with a stopped job that has lost its shell. */
void job_cannot_stop(struct job *job, int signal)
{
    if (signal != SIGTSTP && job->run->terminal.descriptor >= 0) {
        signal_group(job, job->was_hung_up ? SIGKILL : SIGHUP);
        job->was_hung_up = true;
    }
    resume(job);
}

void job_finish(struct job *job)
{
    descendants_free(&job->descendants);
    take_terminal_back(job);
}

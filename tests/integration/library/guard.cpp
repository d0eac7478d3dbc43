// Uses sidelock_guard as an application would. test_linking.py builds it against the installed
// headers.
#include <sidelock.hpp>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#define CHECK(condition) check(static_cast<bool>(condition), #condition, __LINE__)

static_assert(!std::is_copy_constructible<sidelock_guard>::value, "a lease has one guard");
static_assert(!std::is_copy_assignable<sidelock_guard>::value, "a lease has one guard");
static_assert(std::is_nothrow_move_constructible<sidelock_guard>::value, "containers move it");
static_assert(std::is_nothrow_move_assignable<sidelock_guard>::value, "containers move it");

namespace
{

constexpr std::chrono::seconds patience(15);
constexpr std::chrono::seconds no_wait(0);
sidelock *sl;
sidelock *rival;

void check(bool holds, const char *condition, int line)
{
    if (!holds) {
        std::fprintf(stderr, "line %d: %s; last error: %s\n", line, condition,
                     sidelock_last_error());
        std::abort();
    }
}

bool is_free(const char *name, const sidelock_lock_options *options = nullptr)
{
    const sidelock_guard attempt(rival, name, no_wait, options);
    CHECK(attempt.result() == (attempt ? SIDELOCK_OK : SIDELOCK_BUSY));
    return attempt.held();
}

void it_unlocks_when_an_exception_passes()
{
    try {
        const sidelock_guard guard(sl, "a", patience);
        CHECK(guard.held() && guard.token() > 0 && guard.valid_for() > no_wait);
        CHECK(!is_free("a"));
        throw std::runtime_error("the work failed");
    } catch (const std::runtime_error &) {
        CHECK(is_free("a"));
    }
}

void a_move_unlocks_only_what_it_overwrites()
{
    std::vector<sidelock_guard> guards;
    for (const char *name : {"a", "b", "c"}) {
        // NOLINTNEXTLINE(performance-inefficient-vector-operation): growing is what moves them.
        guards.emplace_back(sl, name, patience);
    }
    CHECK(!is_free("a") && !is_free("b") && !is_free("c"));
    guards[0] = std::move(guards[1]);
    CHECK(is_free("a") && !is_free("b"));
    CHECK(guards[0].result() == SIDELOCK_OK && guards[1].result() == SIDELOCK_NOT_HELD);
    guards.front() = std::move(guards[0]);
    guards.resize(1);
    CHECK(guards[0].held() && !is_free("b") && is_free("c"));
}

void an_empty_guard_is_harmless()
{
    sidelock_guard guard;
    CHECK(!guard && !guard.held() && guard.token() == 0 && guard.valid_for() == no_wait);
    CHECK(guard.downgrade() == SIDELOCK_NOT_HELD && guard.unlock() == SIDELOCK_NOT_HELD);
    CHECK(sidelock_guard(sl, sidelock_lease()).result() == SIDELOCK_NOT_HELD);
    CHECK(sidelock_guard(sl, "", patience).result() == SIDELOCK_INVALID);
}

void a_second_unlock_spares_the_outer_guard()
{
    const sidelock_guard outer(sl, "a", patience);
    {
        sidelock_guard inner(sl, "a", patience);
        CHECK(inner.token() == outer.token());
        CHECK(inner.unlock() == SIDELOCK_OK && !inner);
    }
    CHECK(outer.held() && !is_free("a"));
}

void a_lease_can_leave_and_come_back()
{
    const sidelock_lease lease = sidelock_guard(sl, "a", patience).detach();
    CHECK(!is_free("a"));
    CHECK(sidelock_guard(sl, lease).held());
    CHECK(is_free("a"));
}

void a_downgrade_admits_readers()
{
    sidelock_lock_options shared = SIDELOCK_LOCK_OPTIONS_INIT;
    shared.shared = true;
    sidelock_guard guard(sl, "a", patience);
    CHECK(!is_free("a", &shared));
    CHECK(guard.downgrade() == SIDELOCK_OK);
    CHECK(is_free("a", &shared) && !is_free("a"));
}

void a_job_counts_only_when_it_is_marked()
{
    sidelock_lock_options once = SIDELOCK_LOCK_OPTIONS_INIT;
    once.once_ms = 600000;
    CHECK(sidelock_guard(sl, "job", patience, &once).held());
    CHECK(sidelock_guard(sl, "job", patience, &once).mark_done() == SIDELOCK_OK);
    const sidelock_guard again(sl, "job", patience, &once);
    CHECK(!again && again.result() == SIDELOCK_DONE);
}

void waits_neither_overflow_nor_end_early()
{
    sidelock_lock_options brief = SIDELOCK_LOCK_OPTIONS_INIT;
    brief.max_hold_ms = 200;
    sidelock_guard first(sl, "a", patience, &brief);
    const sidelock_guard second(rival, "a", std::chrono::hours::max());
    CHECK(second.token() > first.token());
    CHECK(first && !first.held() && first.unlock() == SIDELOCK_LOST);

    CHECK(sidelock_guard(sl, "a", std::chrono::hours::min()).result() == SIDELOCK_BUSY);
    const auto started = std::chrono::steady_clock::now();
    const std::chrono::duration<double> wait(0.05);
    CHECK(sidelock_guard(sl, "a", wait).result() == SIDELOCK_BUSY);
    CHECK(std::chrono::steady_clock::now() - started >= wait);
}

} // namespace

int main()
{
    CHECK(sidelock_open(&sl, nullptr) == SIDELOCK_OK);
    CHECK(sidelock_open(&rival, nullptr) == SIDELOCK_OK);
    it_unlocks_when_an_exception_passes();
    a_move_unlocks_only_what_it_overwrites();
    an_empty_guard_is_harmless();
    a_second_unlock_spares_the_outer_guard();
    a_lease_can_leave_and_come_back();
    a_downgrade_admits_readers();
    a_job_counts_only_when_it_is_marked();
    waits_neither_overflow_nor_end_early();
    CHECK(is_free("a") && is_free("b"));
    sidelock_close(rival);
    sidelock_close(sl);
}

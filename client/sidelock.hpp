// A guard for C++11 and later, which unlocks at the end of its scope. It throws nothing.
// sidelock.h has the contract of each call that it makes.
#ifndef SIDELOCK_HPP
#define SIDELOCK_HPP

#include <chrono>
#include <cmath>
#include <cstdint>

#include "sidelock.h"

// A guard without a name would unlock at once.
#if __cplusplus >= 202002L
#define SIDELOCK_NODISCARD [[nodiscard]]
#else
#define SIDELOCK_NODISCARD
#endif

// Has one lease, or none. It can be moved but not copied. The handle must outlive it.
class sidelock_guard
{
  public:
    sidelock_guard() noexcept = default;

    // Waits for the lock. Test the guard afterwards: result() says why it has no lease. A wait of
    // zero or less tries once, and std::chrono::hours::max() waits for ever.
    template <class Rep, class Period>
    SIDELOCK_NODISCARD sidelock_guard(sidelock *handle, const char *name,
                                      std::chrono::duration<Rep, Period> wait,
                                      const sidelock_lock_options *options = nullptr) noexcept
        : handle_(handle)
    {
        result_ = sidelock_lock(handle, name, whole_milliseconds(wait), options, &lease_);
    }

    // Takes over a lease, such as that of an event. A zeroed lease gives an empty guard.
    SIDELOCK_NODISCARD sidelock_guard(sidelock *handle, sidelock_lease lease) noexcept
        : handle_(handle), lease_(lease), result_(lease.id != 0 ? SIDELOCK_OK : SIDELOCK_NOT_HELD)
    {
    }

    sidelock_guard(sidelock_guard &&other) noexcept
    {
        take_from(other);
    }

    // Unlocks the lease that it had.
    sidelock_guard &operator=(sidelock_guard &&other) noexcept
    {
        if (this != &other) {
            unlock();
            take_from(other);
        }
        return *this;
    }

    sidelock_guard(const sidelock_guard &) = delete;
    sidelock_guard &operator=(const sidelock_guard &) = delete;

    // Call unlock() yourself to learn whether the lease lasted until the end.
    ~sidelock_guard()
    {
        unlock();
    }

    // Whether it has a lease to unlock. That lease may be lost by now: see held().
    explicit operator bool() const noexcept
    {
        return lease_.id != 0;
    }

    // The result of the lock call. After an unlock, a detach or a move, SIDELOCK_NOT_HELD.
    sidelock_result result() const noexcept
    {
        return result_;
    }

    // For the other calls of sidelock.h. Zeroed if there is none.
    const sidelock_lease &lease() const noexcept
    {
        return lease_;
    }

    std::uint64_t token() const noexcept
    {
        return lease_.token;
    }

    bool held() const noexcept
    {
        return *this && sidelock_held(handle_, &lease_);
    }

    std::chrono::milliseconds valid_for() const noexcept
    {
        return std::chrono::milliseconds(*this ? sidelock_valid_for(handle_, &lease_) : 0);
    }

    sidelock_result downgrade() noexcept
    {
        return *this ? sidelock_downgrade(handle_, &lease_) : SIDELOCK_NOT_HELD;
    }

    sidelock_result mark_done() noexcept
    {
        return *this ? sidelock_mark_done(handle_, &lease_) : SIDELOCK_NOT_HELD;
    }

    // Leaves the guard empty, whatever the result.
    sidelock_result unlock() noexcept
    {
        if (!*this) {
            return SIDELOCK_NOT_HELD;
        }
        const sidelock_lease ending = detach();
        return sidelock_unlock(handle_, &ending);
    }

    // Leaves the guard empty and the lease held. The caller must unlock it.
    SIDELOCK_NODISCARD sidelock_lease detach() noexcept
    {
        const sidelock_lease detached = lease_;
        lease_ = sidelock_lease();
        result_ = SIDELOCK_NOT_HELD;
        return detached;
    }

  private:
    // Through floating point, because a cast between integer durations can overflow.
    static std::int64_t whole_milliseconds(std::chrono::duration<double, std::milli> wait) noexcept
    {
        if (wait.count() >= static_cast<double>(SIDELOCK_FOREVER)) {
            return SIDELOCK_FOREVER;
        }
        return wait.count() > 0 ? static_cast<std::int64_t>(std::ceil(wait.count())) : 0;
    }

    void take_from(sidelock_guard &other) noexcept
    {
        handle_ = other.handle_;
        result_ = other.result_;
        lease_ = other.detach();
    }

    sidelock *handle_ = nullptr;
    sidelock_lease lease_ = {0, 0};
    sidelock_result result_ = SIDELOCK_NOT_HELD;
};

#undef SIDELOCK_NODISCARD

#endif

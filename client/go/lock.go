package sidelock

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// A Lease is a lock that has been granted. Any goroutine may use it.
type Lease struct {
	client *Client
	lease  *lease
	token  uint64
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// Lock takes the lock `name`, which is 1 to 1,024 bytes of UTF-8. The wait goes on while the sidecar
// or Redis is away. If ctx ends, so does the wait, or the lease's [Lease.Context]. The lock itself
// stays held until [Lease.Unlock], as work may still be running.
func (c *Client) Lock(ctx context.Context, name string, options ...Option) (*Lease, error) {
	return c.lock(ctx, name, options, false)
}

// WithLock runs work under a lock, and unlocks when work returns or panics. Its context is
// [Lease.Context]. If the lease was lost, the error matches [ErrLost] as well as work's own. With
// [Once], work that returns nil has succeeded.
func (c *Client) WithLock(ctx context.Context, name string,
	work func(ctx context.Context, lease *Lease) error, options ...Option) (err error) {
	lease, err := c.lock(ctx, name, options, true)
	if err != nil {
		return err
	}
	defer func() {
		// An unlock that gets no answer is no failure: the work was done under the lock.
		if loss := lease.Unlock(); errors.Is(loss, ErrLost) && !errors.Is(err, loss) {
			err = errors.Join(loss, err)
		}
	}()
	if err = work(lease.Context(), lease); err == nil && lease.lease.Once != nil {
		_ = lease.MarkDone() // The unlock reports a loss.
	}
	return err
}

func (c *Client) lock(ctx context.Context, name string, options []Option, scoped bool) (*Lease, error) {
	startedAt := moment(never)
	for {
		terms, err := newTerms(name, options)
		if err = cmp.Or(err, ended(ctx)); err != nil {
			return nil, err
		}
		now := c.enter()
		startedAt = min(startedAt, now)
		if err := cmp.Or(context.Cause(c.running), c.checkBacklog()); err != nil {
			c.leave(now)
			return nil, err
		}
		l := c.session.lock(terms, startedAt, now)
		c.leave(now)
		select {
		case err := <-l.result:
			if err != nil {
				return nil, err
			}
		case <-ctx.Done():
		}
		if lease, err := c.take(ctx, l, scoped); lease != nil || err != nil {
			return lease, err
		}
	}
}

// take gives a grant to the application, unless it is too late. With two nils, ask again.
func (c *Client) take(ctx context.Context, l *lease, scoped bool) (*Lease, error) {
	taken := &Lease{client: c, lease: l}
	taken.ctx, taken.cancel = context.WithCancelCause(ctx)
	err := ended(ctx)
	now := c.enterFor(l)
	if err = cmp.Or(err, context.Cause(c.running)); err == nil && c.session.standing(l, now) == nil {
		l.taken, l.scoped, taken.token = true, scoped, l.token
		// Ending a context calls on its parent, which may be another lease's and need the mutex.
		l.onLoss = func(loss error) { go taken.cancel(loss) }
		c.leave(now)
		return taken, nil
	}
	c.session.giveBack(l, now)
	c.leave(now)
	taken.cancel(nil)
	if err == nil && now >= l.waitEndsAt {
		err = failure(ErrUnavailable, causeRanOut)
	}
	return nil, err
}

// Token is the fencing token: above that of every earlier conflicting grant, and below 2^53.
func (l *Lease) Token() uint64 { return l.token }

// Context ends when the lease is lost or unlocked, or when the lock call's context ends. After a
// loss, [context.Cause] gives the [*LostError]. Its Err and Done look at the clock, so they are right
// even when the process has just woken from a pause.
func (l *Lease) Context() context.Context { return leaseContext{l.ctx, l} }

type leaseContext struct {
	context.Context
	lease *Lease
}

func (c leaseContext) Done() <-chan struct{} {
	_ = c.lease.Err()
	return c.Context.Done()
}

func (c leaseContext) Err() error {
	_ = c.lease.Err()
	return c.Context.Err()
}

// Err is nil while the lease is valid, a [*LostError] once it is lost, and [ErrNotHeld] after its
// unlock. It needs no round trip, and notices a dead or frozen sidecar by the clock.
func (l *Lease) Err() error {
	_, err := l.look()
	return err
}

// ValidFor says how long the lease stays valid with no further renewal; 0 if it is not valid.
func (l *Lease) ValidFor() time.Duration {
	deadline, err := l.look()
	if err != nil {
		return 0
	}
	return max(deadline-clock(), 0)
}

func (l *Lease) look() (deadline moment, err error) {
	c := l.client
	now := c.enterFor(l.lease)
	deadline, err = l.lease.deadline(), c.session.standing(l.lease, now)
	c.leave(now)
	if err != nil {
		l.cancel(err)
	}
	return deadline, err
}

// Unlock ends the lease and its context, whatever the result. The error is a [*LostError] if the
// lease had lapsed, or [ErrNotHeld] for a second unlock. [ErrUnavailable] means that it was valid
// until now, but that the lock stays closed until the sidecar is back, or for a TTL.
func (l *Lease) Unlock() error {
	// Whatever still runs under the context must hear before the lock is freed.
	l.cancel(cmp.Or(l.Err(), ErrNotHeld))
	c := l.client
	now := c.enterFor(l.lease)
	result := c.session.unlock(l.lease, now)
	c.leave(now)
	return <-result
}

// Downgrade makes its owner's only exclusive lease on a lock shared, with no gap and the same token.
// The lease is also shared after [ErrUnavailable].
func (l *Lease) Downgrade() error {
	c := l.client
	now := c.enterFor(l.lease)
	result := c.session.downgrade(l.lease, now)
	c.leave(now)
	return <-result
}

// MarkDone notes that the job of a lease with [Once] has succeeded, which its unlock tells the
// fleet. Without it, the next caller runs the job.
func (l *Lease) MarkDone() error {
	c := l.client
	now := c.enterFor(l.lease)
	defer c.leave(now)
	if l.lease.Once == nil {
		return failure(ErrInvalid, "only a lease that was taken with Once can be marked done")
	}
	err := c.session.standing(l.lease, now)
	l.lease.succeeded = l.lease.succeeded || err == nil
	return err
}

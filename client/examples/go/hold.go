package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	pb "example/sidelockv1"
)

// The sidecar gives Redis one second; later than this, it is silent.
const answerTime = 3 * time.Second

var (
	// ErrBusy means that somebody else held the lock for the whole wait.
	ErrBusy = errors.New("busy")
	// ErrLost means that the lease ended before the work did.
	ErrLost = errors.New("lost")

	errRanOut = fmt.Errorf("%w: it ran out: the sidecar is silent, or max_hold is reached", ErrLost)
	errSilent = errors.New("the sidecar is silent")
)

// Hold runs work under a lock. Its context is cancelled when ctx is, or when the lease is lost, and
// work must then return at once. The lock is never freed before work has returned.
func Hold(ctx context.Context, locks pb.LocksClient, request *pb.HoldRequest,
	work func(ctx context.Context, token uint64) error) error {
	// Ending the stream frees the lock, so it must not end with ctx.
	streamCtx, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	askedAt := boottime()
	stream, held, err := awaitGrant(ctx, streamCtx, hangUp, locks, request)
	if err != nil {
		return err
	}

	lease := newLease(ctx, held.Lease, askedAt)
	defer lease.cancel(nil)
	go lease.follow(stream)
	if err = lease.Err(); err == nil { // The process may have been paused since the grant.
		err = work(lease, held.Lease.Token)
	}
	lease.cancel(nil) // Whatever work left running must hear before the lock is freed.
	if cause := context.Cause(lease); errors.Is(cause, ErrLost) {
		return cause
	}
	if lease.left() <= 0 {
		return errRanOut
	}
	if err != nil {
		return err
	}

	// If this fails the work was still done under the lock, and hanging up frees it too.
	releaseCtx, cancel := context.WithTimeout(streamCtx, answerTime)
	defer cancel()
	released, _ := locks.Release(releaseCtx,
		&pb.ReleaseRequest{SessionId: held.SessionId, LeaseId: held.Lease.LeaseId})
	if released.GetResult() == pb.ReleaseResult_RELEASE_RESULT_LOST {
		return fmt.Errorf("%w: it had lapsed before its release", ErrLost)
	}
	return nil
}

func awaitGrant(ctx, streamCtx context.Context, hangUp func(), locks pb.LocksClient,
	request *pb.HoldRequest) (pb.Locks_HoldClient, *pb.Held, error) {
	if request.Wait != nil {
		var cancel func()
		ctx, cancel = context.WithDeadlineCause(ctx,
			time.Now().Add(request.Wait.AsDuration()).Add(answerTime), errSilent)
		defer cancel()
	}
	keepStream := context.AfterFunc(ctx, hangUp)
	var event *pb.HoldResponse
	stream, err := locks.Hold(streamCtx, request)
	if err == nil {
		event, err = stream.Recv()
	}
	if !keepStream() {
		return nil, nil, context.Cause(ctx)
	}
	if busy := event.GetBusy(); busy != nil {
		return nil, nil, fmt.Errorf("%w: %s is held by %s", ErrBusy, busy.Name, busy.Holder)
	}
	return stream, event.GetHeld(), err
}

// A lease is a context that ends with it. Its deadlines are on the sidecar's CLOCK_BOOTTIME, so they
// stay true however long a message lay in a buffer.
type lease struct {
	context.Context
	cancel context.CancelCauseFunc
	until  atomic.Int64
	limit  int64
	lead   atomic.Int64 // the most that it can lead ours by, as in another time namespace
}

func newLease(parent context.Context, granted *pb.Lease, askedAt int64) *lease {
	l := &lease{limit: math.MaxInt64}
	l.Context, l.cancel = context.WithCancelCause(parent)
	if granted.AskedAtBoottimeNanos != 0 {
		l.lead.Store(granted.AskedAtBoottimeNanos - askedAt)
	}
	l.until.Store(l.hear(granted.Validity))
	if granted.Limit != nil {
		l.limit = l.hear(granted.Limit)
	}
	go func() {
		for l.Err() == nil {
			select {
			case <-time.After(l.left()):
			case <-l.Done():
			}
		}
	}()
	return l
}

func boottime() int64 {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &now); err != nil {
		panic(err) // No lease can be kept without a clock.
	}
	return now.Nano()
}

// hear returns the deadline. Only here does a sidecar of version 0.1 show its lead.
func (l *lease) hear(validity *pb.Validity) int64 {
	until := validity.GetHeldUntilBoottimeNanos()
	sentAt := until - validity.GetHeldFor().AsDuration().Nanoseconds()
	l.lead.Store(max(l.lead.Load(), sentAt-boottime()))
	return until
}

func (l *lease) left() time.Duration {
	return time.Duration(min(l.until.Load(), l.limit) - l.lead.Load() - boottime())
}

// Err reads the clock, so it is right even when the process has just woken from a pause.
func (l *lease) Err() error {
	if l.left() <= 0 {
		l.cancel(errRanOut)
	}
	return l.Context.Err()
}

// One stream keeps its order, so every heartbeat covers the lease, whatever its number.
func (l *lease) follow(stream pb.Locks_HoldClient) {
	for {
		event, err := stream.Recv()
		if err != nil {
			l.cancel(fmt.Errorf("%w: the sidecar ended the stream", ErrLost))
			return
		}
		if loss := event.GetLost(); loss != nil {
			l.cancel(fmt.Errorf("%w: %s", ErrLost, loss.Message))
		}
		l.until.Store(max(l.until.Load(), l.hear(event.GetHeartbeat().GetValidity())))
	}
}

package sidelock

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "sidelock.invalid/sidelock.git/client/go/sidelockv1"
)

const (
	namesMax     = 64
	nameSizeMax  = 1024
	valueSizeMax = 1024
	labelSizeMax = 256
	permitsMax   = 100_000
)

// An Option changes how a lock is taken. With none, it is exclusive, and the wait has no limit.
type Option func(*terms)

type terms struct {
	pb.AcquireRequest
	wait time.Duration
}

// Wait limits the wait, which then ends with [ErrBusy] or [ErrUnavailable]. Zero tries once.
func Wait(limit time.Duration) Option { return func(t *terms) { t.wait = limit } }

// Also takes further names with the first: all of them, or none.
func Also(names ...string) Option { return func(t *terms) { t.Names = append(t.Names, names...) } }

// Shared lets the lease overlap with other shared ones.
func Shared() Option { return func(t *terms) { t.Mode = pb.Mode_MODE_SHARED } }

// Permits admits this many holders at once. If callers of a name differ, the smallest number counts.
func Permits(count int) Option {
	return func(t *terms) {
		t.Permits = math.MaxUint32 // Zero must be refused, not taken for an exclusive lock.
		if count > 0 && count <= permitsMax {
			t.Permits = uint32(count)
		}
	}
}

// Owner lets calls on one client that give the same owner re-enter each other's locks.
func Owner(owner string) Option { return func(t *terms) { t.Owner = owner } }

// MaxHold ends the lease this long after the grant.
func MaxHold(limit time.Duration) Option { return func(t *terms) { t.MaxHold = unlessZero(limit) } }

// MinHold keeps the lock closed for this long after the grant, even if it is unlocked.
func MinHold(least time.Duration) Option { return func(t *terms) { t.MinHold = unlessZero(least) } }

// CrashDelay keeps the lock closed for this long if its holder dies.
func CrashDelay(delay time.Duration) Option {
	return func(t *terms) { t.CrashDelay = unlessZero(delay) }
}

// Value is up to 1 KiB of text that [Client.Inspect] and [Client.Watch] show with the holder.
func Value(value string) Option { return func(t *terms) { t.Value = value } }

// Once makes this a job that is to succeed once in the fleet within this long of its start. Other
// callers wait while it runs, take over if it fails, and get [ErrDone] once it has succeeded.
func Once(period time.Duration) Option { return func(t *terms) { t.Once = unlessZero(period) } }

func unlessZero(duration time.Duration) *durationpb.Duration {
	if duration == 0 {
		return nil
	}
	return durationpb.New(duration)
}

// A bare number compiles as nanoseconds, and its option would then protect nothing.
func lacksUnit(duration *durationpb.Duration) bool {
	return duration != nil && duration.AsDuration() < time.Millisecond
}

// newTerms checks what it can, as the sidecar may be away, and would hang up on a huge request.
func newTerms(name string, options []Option) (*terms, error) {
	t := &terms{wait: never}
	t.Names = []string{name}
	for _, option := range options {
		if option != nil {
			option(t)
		}
	}
	switch {
	case len(t.Names) > namesMax:
		return nil, failure(ErrInvalid, "too many names; one lease takes at most 64")
	case t.Permits > permitsMax:
		return nil, failure(ErrInvalid, "a lock has from 1 to 100000 permits")
	case t.Permits > 0 && t.Mode == pb.Mode_MODE_SHARED:
		return nil, failure(ErrInvalid, "a lock is either shared or has permits; choose one")
	case t.wait < 0:
		return nil, failure(ErrInvalid, "the wait is negative; use 0 to try once")
	case min(t.MaxHold.AsDuration(), t.MinHold.AsDuration(), t.CrashDelay.AsDuration(),
		t.Once.AsDuration()) < 0:
		return nil, failure(ErrInvalid, "MaxHold, MinHold, CrashDelay or Once is negative")
	case lacksUnit(t.Once) || lacksUnit(t.CrashDelay):
		return nil, failure(ErrInvalid, "Once or CrashDelay is under a millisecond; give it a unit, as in 2*time.Second")
	}
	for _, name := range t.Names {
		if err := checkName(name); err != nil {
			return nil, err
		}
	}
	if err := checkText("the owner", t.Owner, labelSizeMax); err != nil {
		return nil, err
	}
	return t, checkText("the value", t.Value, valueSizeMax)
}

func checkName(name string) error {
	if name == "" {
		return failure(ErrInvalid, "the lock's name is empty")
	}
	return checkText("the lock's name", name, nameSizeMax)
}

func checkText(what, text string, sizeMax int) error {
	switch {
	case len(text) > sizeMax:
		return fmt.Errorf("%w: %s is too long; use at most %d bytes", ErrInvalid, what, sizeMax)
	case !utf8.ValidString(text) || strings.IndexByte(text, 0) >= 0:
		return fmt.Errorf("%w: %s must be UTF-8 with no NUL", ErrInvalid, what)
	}
	return nil
}

package sidelock

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"sidelock.invalid/sidelock.git/client/go/sidelockv1"
)

// Each error of this package matches one of these with [errors.Is], or else a context's error.
var (
	// ErrBusy means that somebody else held the lock for the whole wait. See [BusyError].
	ErrBusy = errors.New("sidelock: busy")
	// ErrUnavailable means no answer in time, or a limit. It says nothing about the holder.
	ErrUnavailable = errors.New("sidelock: unavailable")
	// ErrLost means that the lease ended before its unlock. See [LostError].
	ErrLost = errors.New("sidelock: lost")
	// ErrDone means that a job with [Once] has succeeded already. See [DoneError].
	ErrDone = errors.New("sidelock: done")
	// ErrNotHeld means that the lease has been unlocked.
	ErrNotHeld = errors.New("sidelock: not held")
	// ErrInvalid means that the call can never succeed as it is.
	ErrInvalid = errors.New("sidelock: invalid")
	// ErrCancelled means that the client was shut down, or that a wait ended because another lease
	// of its owner was revoked.
	ErrCancelled = errors.New("sidelock: cancelled")
)

var errShutdown = failure(ErrCancelled, "the client was shut down")

// A BusyError says who was in the way. It matches [ErrBusy].
type BusyError struct {
	Name      string        // the name that was busy
	Holder    string        // the identity of a pod that holds it, or whose turn it is
	Remaining time.Duration // how long that lasts unless it is renewed
}

func (e *BusyError) Error() string {
	return fmt.Sprintf("%v: %q is held by %s, for %v more unless it is renewed",
		ErrBusy, e.Name, printable(e.Holder), e.Remaining.Round(time.Millisecond))
}

func (e *BusyError) Unwrap() error { return ErrBusy }

// A DoneError says who ran a job with [Once]. It matches [ErrDone].
type DoneError struct {
	Name      string        // the name of the job's lock
	Holder    string        // the identity of the pod that ran it
	Client    string        // the label of its process, if that is known
	Age       time.Duration // the time since it succeeded
	Remaining time.Duration // the time until it may run again
}

func (e *DoneError) Error() string {
	return fmt.Sprintf("%v: %q succeeded on %s %v ago",
		ErrDone, e.Name, printable(e.Holder), e.Age.Round(time.Millisecond))
}

func (e *DoneError) Unwrap() error { return ErrDone }

// A LostError says why a lease ended early. It matches [ErrLost].
type LostError struct {
	Reason  sidelockv1.LossReason // unspecified if the client was closed, or only the unlock found out
	Message string                // the reason in words
	Grace   time.Duration         // the time that was left to stop, when the loss was noticed
}

func (e *LostError) Error() string { return fmt.Sprintf("%v: %s", ErrLost, printable(e.Message)) }

func (e *LostError) Unwrap() error { return ErrLost }

func failure(kind error, cause string) error {
	return fmt.Errorf("%w: %s", kind, printable(cause))
}

// printable escapes control characters, as a message may quote what another program chose.
func printable(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return text
	}
	quoted := strconv.QuoteToGraphic(text)
	return quoted[1 : len(quoted)-1]
}

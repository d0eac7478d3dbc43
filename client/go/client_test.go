package sidelock_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sidelock "sidelock.invalid/sidelock.git/client/go"
)

var background = context.Background()

func newClient(t *testing.T) *sidelock.Client {
	if os.Getenv("SIDELOCK_SOCKET") == "" {
		t.Skip("it needs a sidecar at $SIDELOCK_SOCKET")
	}
	client, err := sidelock.NewClient(sidelock.Config{})
	expect(t, err, nil)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func expect(t *testing.T, err error, kinds ...error) {
	t.Helper()
	for _, kind := range kinds {
		if !errors.Is(err, kind) {
			t.Fatalf("got %v, expected %v", err, kind)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("timed out waiting for " + what)
		}
	}
}

func nothing(context.Context, *sidelock.Lease) error { return nil }

func isHeld(t *testing.T, client *sidelock.Client) bool {
	lock, err := client.Inspect(background, t.Name())
	return err != nil || len(lock.Holders) > 0
}

func expectClosed(t *testing.T, client *sidelock.Client) {
	t.Helper()
	if client.WithLock(background, t.Name(), nothing, sidelock.Wait(300*time.Millisecond)) == nil {
		t.Fatal("the lock was freed under running work")
	}
}

func TestAContextThatEndsDoesNotFreeTheLockUnderRunningWork(t *testing.T) {
	client := newClient(t)
	ctx, cancel := context.WithCancel(background)
	err := client.WithLock(ctx, t.Name(), func(ctx context.Context, lease *sidelock.Lease) error {
		cancel()
		<-ctx.Done()
		expectClosed(t, client)
		expect(t, lease.Err(), nil)
		return ctx.Err()
	})
	expect(t, err, context.Canceled)
	expect(t, client.WithLock(background, t.Name(), nothing), nil)
}

func TestAWaitEndsWithItsContextsErrorWhateverTheCause(t *testing.T) {
	client := newClient(t)
	_, err := client.Lock(background, t.Name())
	expect(t, err, nil)
	ctx, cancel := context.WithTimeoutCause(background, 50*time.Millisecond, sidelock.ErrDone)
	defer cancel()
	err = client.WithLock(ctx, t.Name(), nothing)
	expect(t, err, context.DeadlineExceeded)
	if errors.Is(err, sidelock.ErrDone) {
		t.Fatal("the context's cause passed for the call's result")
	}
}

func TestALossEndsNestedContextsWithItsCause(t *testing.T) {
	client := newClient(t)
	err := client.WithLock(background, t.Name(), func(ctx context.Context, _ *sidelock.Lease) error {
		return client.WithLock(ctx, t.Name()+"/inner", func(ctx context.Context, _ *sidelock.Lease) error {
			<-ctx.Done()
			expect(t, context.Cause(ctx), sidelock.ErrLost)
			return ctx.Err()
		})
	}, sidelock.MaxHold(time.Second))
	expect(t, err, sidelock.ErrLost, context.Canceled)
}

func TestAPanicUnlocks(t *testing.T) {
	client := newClient(t)
	defer func() {
		if recover() == nil {
			t.Error("the panic was swallowed")
		}
		eventually(t, "the release", func() bool { return !isHeld(t, client) })
	}()
	_ = client.WithLock(background, t.Name(), func(context.Context, *sidelock.Lease) error { panic("oh") })
}

func TestAJobIsDoneOnlyWhenItsWorkReturnsNil(t *testing.T) {
	client, failed, once := newClient(t), errors.New("failed"), sidelock.Once(time.Hour)
	fail := func(context.Context, *sidelock.Lease) error { return failed }
	expect(t, client.WithLock(background, t.Name(), fail, once), failed)
	expect(t, client.WithLock(background, t.Name(), nothing, once), nil)
	expect(t, client.WithLock(background, t.Name(), fail, once), sidelock.ErrDone)
}

func TestCloseStopsWorkBeforeItFreesTheLockAndLeavesNoGoroutine(t *testing.T) {
	rival := newClient(t)
	isHeld(t, rival)
	goroutines := runtime.NumGoroutine()
	client, closed := newClient(t), make(chan error)
	err := client.WithLock(background, t.Name(), func(ctx context.Context, _ *sidelock.Lease) error {
		go func() { closed <- client.Close() }()
		<-ctx.Done()
		expectClosed(t, rival)
		return nil
	})
	expect(t, err, sidelock.ErrLost)
	expect(t, <-closed, nil)
	expect(t, client.WithLock(background, t.Name(), nothing), sidelock.ErrCancelled)
	eventually(t, "the goroutines to end", func() bool { return runtime.NumGoroutine() <= goroutines })
}

func TestLeavingAWatchEndsItAndSparesTheLocks(t *testing.T) {
	client := newClient(t)
	lease, err := client.Lock(background, t.Name())
	expect(t, err, nil)
	for lock, err := range client.Watch(background, t.Name()) {
		if err == nil && lock.Holders[0].Token == lease.Token() {
			break
		}
	}
	expect(t, lease.Unlock(), nil)
	expect(t, context.Cause(lease.Context()), sidelock.ErrNotHeld)
}

func TestImpatientCallersOnAHotLockNeverOverlapAndLeaveNothing(t *testing.T) {
	clients := []*sidelock.Client{newClient(t), newClient(t)}
	var inside, grants atomic.Int64
	var lastToken atomic.Uint64
	work := func(_ context.Context, lease *sidelock.Lease) error {
		if inside.Add(1) > 1 || lastToken.Swap(lease.Token()) >= lease.Token() {
			t.Error("two holders, or a token that did not rise")
		}
		runtime.Gosched()
		inside.Add(-1)
		grants.Add(1)
		return nil
	}
	var callers sync.WaitGroup
	for caller := range 32 {
		callers.Add(1)
		go func() {
			defer callers.Done()
			random := rand.New(rand.NewPCG(uint64(caller), 0))
			patience := func() time.Duration { return 50 * time.Microsecond << random.IntN(14) }
			for grants.Load() < 3000 {
				ctx, cancel := context.WithTimeout(background, patience())
				err := clients[caller%2].WithLock(ctx, t.Name(), work, sidelock.Wait(patience()))
				if cancel(); errors.Is(err, sidelock.ErrLost) {
					t.Error(err)
				}
			}
		}()
	}
	callers.Wait()
	eventually(t, "the lock to be free", func() bool { return !isHeld(t, clients[0]) })
}

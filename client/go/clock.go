package sidelock

import (
	"sync"
	"sync/atomic"
	"time"
)

// Smaller changes of the wall clock against the monotonic one are noise from reading them in turn.
const skewNoise = 20 * time.Millisecond

// A suspendClock counts through a suspend, which Go's monotonic clock may not.
//
// The wall clock runs through a suspend, so a suspend shows as a jump of it. Where there is an
// uptime, that slower clock then says how long the host slept. Elsewhere a step forward is taken for
// a suspend, which may end a lease early, but never late.
type suspendClock struct {
	read        func() (monotonic, wall time.Duration) // both since the start
	uptime      func() time.Duration                   // since the start; may be nil
	mutex       sync.Mutex
	skew, slept atomic.Int64
}

func (c *suspendClock) now() moment {
	monotonic, wall := c.read()
	if (wall - monotonic - time.Duration(c.skew.Load())).Abs() >= skewNoise {
		c.account(wall - monotonic)
	}
	return monotonic + time.Duration(c.slept.Load())
}

func (c *suspendClock) account(skew time.Duration) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	// A pause between the two readings looks like a step back, so they are repeated.
	monotonic, wall := c.read()
	skew = max(skew, wall-monotonic)
	slept := c.slept.Load() + int64(skew) - c.skew.Load()
	if c.uptime != nil {
		uptime := c.uptime()
		monotonic, _ = c.read()
		slept = int64(uptime - monotonic)
	}
	c.slept.Store(max(c.slept.Load(), slept))
	c.skew.Store(int64(skew))
}

var clock = func() func() moment {
	uptime, start := startUptime(), time.Now()
	c := &suspendClock{uptime: uptime, read: func() (monotonic, wall time.Duration) {
		now := time.Now()
		return now.Sub(start), time.Duration(now.UnixNano() - start.UnixNano())
	}}
	return c.now
}()

package sidelock

import "time"

// Smaller falls of the wall clock against the monotonic one are noise from reading them in turn.
const skewNoise = 20 * time.Millisecond

// A suspendCounter works out how long the host has slept, where no clock says so. The wall clock
// runs through a suspend, so whatever it gains on the monotonic clock is taken for one. A step of
// the wall clock may thus end a lease early, but never late.
type suspendCounter struct{ peak, slept time.Duration }

// count takes a function that gives the wall clock less the monotonic clock.
func (c *suspendCounter) count(skew func() time.Duration) time.Duration {
	current := skew()
	if current < c.peak-skewNoise {
		// Unless the thread was paused between its two readings, the wall clock was set back.
		current = skew()
		if current < c.peak-skewNoise {
			c.peak = current
		}
	}
	c.slept += max(current-c.peak, 0)
	c.peak = max(c.peak, current)
	return c.slept
}

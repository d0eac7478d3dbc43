//go:build !linux

package sidelock

import (
	"sync"
	"time"
)

var (
	clockStart = time.Now()
	clockMutex sync.Mutex
	suspends   suspendCounter
)

// clock counts through a suspend, which Go's monotonic clock may not.
func clock() moment {
	clockMutex.Lock()
	defer clockMutex.Unlock()
	slept := suspends.count(func() time.Duration {
		return time.Now().Round(0).Sub(clockStart) - time.Since(clockStart)
	})
	return time.Since(clockStart) + slept
}

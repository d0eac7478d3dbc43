//go:build !linux

package sidelock

import "time"

// startUptime returns nil, as there is no CLOCK_BOOTTIME here.
func startUptime() func() time.Duration { return nil }

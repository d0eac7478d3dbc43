package sidelock

import (
	"syscall"
	"time"
	"unsafe"
)

const clockBoottime = 7

// startUptime returns a function that gives the time since this call, suspends included.
func startUptime() func() time.Duration {
	start, errno := boottime()
	if errno != 0 {
		return nil
	}
	return func() time.Duration {
		now, _ := boottime()
		return now - start
	}
}

func boottime() (time.Duration, syscall.Errno) {
	var now syscall.Timespec
	_, _, errno := syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockBoottime, uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano()), errno
}

package sidelock

import (
	"syscall"
	"unsafe"
)

const clockBoottime = 7

// clock counts through a suspend, which Go's monotonic clock does not.
func clock() moment {
	var now syscall.Timespec
	_, _, errno := syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockBoottime, uintptr(unsafe.Pointer(&now)), 0)
	if errno != 0 {
		panic("sidelock: cannot read CLOCK_BOOTTIME: " + errno.Error())
	}
	return moment(now.Nano())
}

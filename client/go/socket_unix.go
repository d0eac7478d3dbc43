//go:build unix

package sidelock

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// checkPrivate refuses a socket that another user could have made, and who would grant any lock.
func checkPrivate(socket string) error {
	for _, path := range []string{filepath.Dir(socket), socket} {
		info, err := os.Lstat(path)
		if err != nil {
			return err
		}
		if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.IsDir() && info.Mode()&0o022 != 0 {
			return fmt.Errorf("%w: another user may listen there; remove %s, or set SIDELOCK_SOCKET",
				fs.ErrPermission, path)
		}
	}
	return nil
}

// A rawSocket passes on what arrives, in order, whichever goroutine reads it.
type rawSocket struct {
	socket  syscall.RawConn
	deliver func([]byte)
	mutex   sync.Mutex
	buffer  [32 << 10]byte
	ended   bool
}

func newRawSocket(socket net.Conn, deliver func([]byte)) *rawSocket {
	raw, _ := socket.(syscall.Conn).SyscallConn() // It fails only for a nil connection.
	return &rawSocket{socket: raw, deliver: deliver}
}

// run returns when either side has closed the socket.
func (r *rawSocket) run() { _ = r.socket.Read(r.drain) }

// catchUp delivers all that has arrived by now, and says whether the peer has closed the socket.
func (r *rawSocket) catchUp() (ended bool) {
	_ = r.socket.Control(func(descriptor uintptr) { ended = r.drain(descriptor) })
	return ended
}

// tryWrite returns what the socket did not take at once.
func (r *rawSocket) tryWrite(data []byte) []byte {
	_ = r.socket.Write(func(descriptor uintptr) bool {
		size, _ := syscall.Write(int(descriptor), data)
		data = data[max(size, 0):]
		return true
	})
	return data
}

func (r *rawSocket) drain(descriptor uintptr) (ended bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for !r.ended {
		size, err := syscall.Read(int(descriptor), r.buffer[:])
		switch {
		case size > 0:
			r.deliver(r.buffer[:size])
		case err == syscall.EAGAIN:
			return false
		case err != syscall.EINTR:
			r.ended = true
		}
	}
	return true
}

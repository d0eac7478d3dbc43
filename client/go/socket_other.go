//go:build !unix

package sidelock

import "net"

// checkPrivate is never needed here, as there is no user id to name a socket after.
func checkPrivate(string) error { return nil }

// A reader passes on what arrives at a socket.
type reader struct {
	socket  net.Conn
	deliver func([]byte)
}

func newReader(socket net.Conn, deliver func([]byte)) *reader { return &reader{socket, deliver} }

// run returns when either side has closed the socket.
func (r *reader) run() {
	buffer := make([]byte, 32<<10)
	for {
		size, err := r.socket.Read(buffer)
		r.deliver(buffer[:size])
		if err != nil {
			return
		}
	}
}

// catchUp cannot read past the blocked run, so a paused process may give up a lease that is valid.
func (r *reader) catchUp() (ended bool) { return false }

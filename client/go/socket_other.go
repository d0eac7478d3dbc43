//go:build !unix

package sidelock

import "net"

// checkPrivate is never needed here, as there is no user id to name a socket after.
func checkPrivate(string) error { return nil }

// A rawSocket passes on what arrives.
type rawSocket struct {
	socket  net.Conn
	deliver func([]byte)
}

func newRawSocket(socket net.Conn, deliver func([]byte)) *rawSocket {
	return &rawSocket{socket, deliver}
}

// run returns when either side has closed the socket.
func (r *rawSocket) run() {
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
func (r *rawSocket) catchUp() (ended bool) { return false }

// tryWrite returns what the socket did not take at once, which here is everything.
func (r *rawSocket) tryWrite(data []byte) []byte { return data }

package sidelock

import (
	"context"
	"errors"
	"net"
	"runtime"
	"sync"
	"time"
)

// A connection that is being closed gets this long to write what it has left.
const farewellTime = 100 * time.Millisecond

var errGone = errors.New(causeGone)

// A connection moves bytes to and from the sidecar. Its methods never block on the peer.
type connection struct {
	onEnd  func(error) // may be called more than once
	wake   chan struct{}
	closed chan struct{}

	mutex   sync.Mutex
	socket  net.Conn // nil until it is connected
	raw     *rawSocket
	out     []byte
	crowded bool // Other goroutines are likely to send soon.
	writing bool
	closing bool
}

// start connects in the background. The callbacks may run on a goroutine that calls catchUp.
func (c *connection) start(to address, onData func([]byte), onEnd func(error)) {
	c.onEnd, c.wake, c.closed = onEnd, make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(c.closed)
		socket, err := to.dial(context.Background())
		if err != nil {
			onEnd(err)
			return
		}
		defer socket.Close()
		raw := newRawSocket(socket, onData)
		c.mutex.Lock()
		c.socket, c.raw = socket, raw
		c.mutex.Unlock()
		go func() {
			raw.run()
			onEnd(errGone)
		}()
		c.write()
	}()
}

func (c *connection) write() {
	var batch []byte
	for closing := false; !closing; {
		<-c.wake
		c.mutex.Lock()
		if c.crowded {
			// Letting the other callers run first puts all their requests in one system call.
			c.mutex.Unlock()
			runtime.Gosched()
			c.mutex.Lock()
		}
		batch, c.out, closing, c.writing = c.out, batch[:0], c.closing, true
		c.mutex.Unlock()
		if closing {
			_ = c.socket.SetWriteDeadline(time.Now().Add(farewellTime))
		}
		if len(batch) > 0 {
			_, _ = c.socket.Write(batch) // The reader sees the end, after all that came before it.
		}
		c.mutex.Lock()
		c.writing = false
		c.mutex.Unlock()
	}
}

func (c *connection) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *connection) send(data []byte, crowded bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !crowded && c.raw != nil && !c.writing && len(c.out) == 0 {
		// A lone caller writes for itself, which spares waking another thread.
		data = c.raw.tryWrite(data)
	}
	if c.out, c.crowded = append(c.out, data...), crowded; len(c.out) > 0 {
		c.signal()
	}
}

func (c *connection) backlog() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return len(c.out)
}

// catchUp delivers all that has arrived by now.
func (c *connection) catchUp() {
	c.mutex.Lock()
	raw := c.raw
	c.mutex.Unlock()
	if raw != nil && raw.catchUp() {
		c.onEnd(errGone)
	}
}

func (c *connection) close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.closing = true
	if c.socket != nil {
		_ = c.socket.SetWriteDeadline(time.Now().Add(farewellTime))
	}
	c.signal()
}

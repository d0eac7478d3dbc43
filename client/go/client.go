// Package sidelock takes locks that a whole fleet shares, through the sidelockd beside this process.
//
//	client, err := sidelock.NewClient(sidelock.Config{})
//	...
//	err = client.WithLock(ctx, "stock:42", func(ctx context.Context, lease *sidelock.Lease) error {
//		return sell(ctx, lease.Token()) // ctx ends if the lease is lost.
//	}, sidelock.Wait(2*time.Second))
package sidelock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const (
	// Go's timers stand still during a suspend, so the clock is read at least this often.
	napMax = 100 * time.Millisecond
	// The last look at the socket may be this old for an answer about a lease.
	freshFor      = 5 * time.Millisecond
	closePatience = 3 * time.Second
	// New calls are refused while this much waits for a sidecar that does not read.
	backlogMax = 32 << 20
)

// A Config's zero value suits a pod with the usual sidecar.
type Config struct {
	// Address is the path of the sidecar's socket, or tcp://HOST:PORT. The default is
	// $SIDELOCK_SOCKET, or else the socket that sidelockd chooses by default.
	Address string
	// Label names this process in reports. The default is the program's name and process id.
	Label string
}

// A Client keeps one connection to the sidecar. All goroutines can share it.
type Client struct {
	address  address
	running  context.Context // ends at Shutdown
	shutDown context.CancelCauseFunc

	mutex       sync.Mutex
	session     *session
	connection  *connection // nil while the session's link is closed
	connections uint64      // the session's count when that was made
	caughtUpAt  moment
	timer       *time.Timer
	timerAt     moment
	closed      bool
}

// NewClient fails only for a malformed Config. It connects at the first call, so the sidecar need
// not be up yet.
func NewClient(config Config) (*Client, error) {
	address, err := resolveAddress(config.Address)
	if err = cmp.Or(err, checkText("the label", config.Label, labelSizeMax)); err != nil {
		return nil, err
	}
	c := &Client{address: address, session: newSession(cmp.Or(config.Label, processLabel())), timerAt: never}
	c.running, c.shutDown = context.WithCancelCause(context.Background())
	c.timer = time.AfterFunc(never, c.tick)
	return c, nil
}

func processLabel() string {
	program := "go"
	if len(os.Args) > 0 {
		program = filepath.Base(os.Args[0])
	}
	return fmt.Sprintf("%s[%d]", strings.ToValidUTF8(program[:min(len(program), 200)], "?"), os.Getpid())
}

// Shutdown ends all waits and watches, present and future, with [ErrCancelled]. Leases stay held.
func (c *Client) Shutdown() {
	now := c.enter()
	c.shutDown(errShutdown)
	c.session.endWaits(errShutdown, now)
	c.leave(now)
}

// Close shuts the client down and hangs up. It first ends the context of any work in
// [Client.WithLock] and waits for that work to return, within its grace. It also waits for up to
// 3 seconds for releases that the sidecar has not confirmed. Leases from [Client.Lock] that are
// still held end as if the process had died. The result is always nil.
func (c *Client) Close() error {
	c.Shutdown()
	now := c.enter()
	giveUpAt := now + closePatience
	c.session.stopWork(func(l *lease) bool { return l.scoped }, now)
	for {
		working, releasing := c.session.unfinished()
		if !working && (!releasing || now >= giveUpAt) {
			break
		}
		c.leave(now)
		time.Sleep(freshFor)
		now = c.enter()
	}
	connection := c.connection
	c.closed = true
	c.session.close(now)
	c.timer.Stop()
	c.leave(now)
	if connection != nil {
		<-connection.closed
	}
	return nil
}

func (c *Client) enter() moment {
	c.mutex.Lock()
	return clock()
}

// enterFor is enter for a verdict on a lease. A process that was paused finds its heartbeats, or
// its loss, waiting in the socket.
func (c *Client) enterFor(l *lease) moment {
	now := c.enter()
	if l.state == leaseHeld && (now-c.caughtUpAt > freshFor || l.deadline() <= now) {
		c.catchUp(now)
	}
	return now
}

// catchUp lets go of the mutex for a moment.
func (c *Client) catchUp(now moment) {
	if connection := c.connection; connection != nil {
		c.mutex.Unlock()
		connection.catchUp()
		c.mutex.Lock()
		c.caughtUpAt = max(c.caughtUpAt, now)
	}
}

// leave does what the session asks for, and lets go of the mutex.
func (c *Client) leave(now moment) {
	s := c.session
	if c.connection != nil && c.connections != s.connections {
		c.hangUp()
	}
	if c.connection == nil && s.link != linkClosed {
		c.connect()
	}
	if c.connection != nil && len(s.out) > 0 {
		c.connection.send(s.out, len(s.calls) > 1)
	}
	s.out = s.out[:0]
	if c.connection != nil && s.link == linkClosed {
		c.hangUp()
	}
	if at := min(s.due, now+napMax); s.due < never && at < c.timerAt && !c.closed {
		c.timerAt = at
		c.timer.Reset(at - now)
	}
	c.mutex.Unlock()
}

func (c *Client) hangUp() {
	c.connection.close()
	c.connection = nil
}

func (c *Client) connect() {
	made := &connection{}
	c.connection, c.connections = made, c.session.connections
	made.start(c.address, func(data []byte) {
		now := c.enter()
		if c.connection == made {
			c.session.receive(data, now)
		}
		c.leave(now)
	}, func(err error) {
		now := c.enter()
		if c.connection == made {
			c.session.disconnect(err.Error(), errors.Is(err, fs.ErrPermission), now)
		}
		c.leave(now)
	})
}

func (c *Client) tick() {
	now := c.enter()
	if now >= c.session.due {
		c.catchUp(now)
		c.session.tick(now)
	}
	c.timerAt = never
	c.leave(now)
}

// checkBacklog needs the mutex.
func (c *Client) checkBacklog() error {
	if c.connection != nil && c.connection.backlog() > backlogMax {
		return failure(ErrUnavailable, "32 MiB of requests wait for the sidecar to read them; it may be frozen")
	}
	return nil
}

// ended is the context's error, with its cause only in words. The cause may be the ErrBusy or
// ErrDone of another call, which must not pass for this one's.
func ended(ctx context.Context) error {
	err := ctx.Err()
	if err != nil && context.Cause(ctx) != err {
		return fmt.Errorf("%w: %v", err, context.Cause(ctx))
	}
	return err
}

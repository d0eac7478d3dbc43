package sidelock

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"os"
	"time"

	"google.golang.org/protobuf/proto"

	"sidelock.invalid/sidelock.git/client/go/sidelockv1"
)

// Status gives all leases and waiters of this sidecar, and the state of its Redis.
func (c *Client) Status(ctx context.Context) (*sidelockv1.StatusResponse, error) {
	var leases []*sidelockv1.LeaseStatus
	for request := new(sidelockv1.StatusRequest); ; {
		page := new(sidelockv1.StatusResponse)
		if err := c.report(ctx, "Status", request, page); err != nil {
			return nil, err
		}
		leases = append(leases, page.Leases...)
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			page.Leases = leases
			return page, nil
		}
	}
}

// Inspect asks Redis who holds a name, anywhere in the fleet.
func (c *Client) Inspect(ctx context.Context, name string) (*sidelockv1.Lock, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	response := new(sidelockv1.InspectResponse)
	if err := c.report(ctx, "Inspect", &sidelockv1.InspectRequest{Name: name}, response); err != nil {
		return nil, err
	}
	return response.Lock, nil
}

func (c *Client) report(ctx context.Context, method string, request, response proto.Message) error {
	err := ended(ctx)
	now := c.enter()
	if c.closed {
		err = errShutdown
	}
	if err = cmp.Or(err, c.checkBacklog()); err != nil {
		c.leave(now)
		return err
	}
	result := c.session.report(method, request, response, now)
	c.leave(now)
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ended(ctx)
	}
}

// Watch yields the state of a name now, and again whenever its holders change. While the sidecar or
// Redis is away it yields [ErrUnavailable] and goes on. Any other error is the last value, as when
// ctx ends. Each watch has a connection of its own, as closing one is ttrpc's only way to end a stream.
func (c *Client) Watch(ctx context.Context, name string) iter.Seq2[*sidelockv1.Lock, error] {
	return func(yield func(*sidelockv1.Lock, error) bool) {
		watching, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(c.running, stop)()
		outageTold := false
		for err := checkName(name); ; {
			if err = cmp.Or(ended(ctx), context.Cause(c.running), err); errors.Is(err, ErrUnavailable) {
				if !outageTold && !yield(nil, err) {
					return
				}
				outageTold = true
				select {
				case <-time.After(backOffMax):
				case <-watching.Done():
				}
			} else if err != nil {
				yield(nil, err)
				return
			}
			if err = c.follow(watching, name, func(lock *sidelockv1.Lock, err error) bool {
				outageTold = false
				return yield(lock, err)
			}); err == nil {
				return
			}
		}
	}
}

// follow watches on one connection. It returns nil when yield says to stop.
func (c *Client) follow(ctx context.Context, name string, yield func(*sidelockv1.Lock, error) bool) error {
	socket, err := c.address.dial(ctx)
	if err != nil {
		return failure(ErrUnavailable, err.Error())
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	_ = socket.SetDeadline(time.Now().Add(answerPatience))
	_, _ = socket.Write(appendRequest(nil, eventStream, "Watch", &sidelockv1.WatchRequest{Name: name}))
	var in []byte
	for buffer := make([]byte, 4<<10); ; {
		var f frame
		var event sidelockv1.WatchResponse
		switch f, in, err = cutFrame(in); {
		case err != nil, f.kind == frameEvent && proto.Unmarshal(f.payload, &event) != nil:
			return failure(ErrUnavailable, errMalformed.Error())
		case f.kind == frameIncomplete:
			size, err := socket.Read(buffer)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				return failure(ErrUnavailable, causeSilent)
			} else if err != nil {
				return failure(ErrUnavailable, causeGone)
			}
			in = append(in, buffer[:size]...)
		case f.kind == frameAnswer && f.stream == eventStream:
			return f.refusal()
		case event.Event != nil:
			_ = socket.SetDeadline(time.Time{})
			if event.GetLock() == nil {
				err = failure(ErrUnavailable, event.GetUnavailable())
			}
			if !yield(event.GetLock(), err) {
				return nil
			}
		}
	}
}

package sidelock

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "sidelock.invalid/sidelock.git/client/go/sidelockv1"
)

// A moment is a reading of the client's clock.
type moment = time.Duration

// never is 73 years, so that a few times of up to this size can be added without an overflow.
const never = 1 << 61

func bounded(span time.Duration) time.Duration { return min(max(span, 0), never) }

func span(message *durationpb.Duration) time.Duration { return bounded(message.AsDuration()) }

type validity struct {
	until  moment
	endsAt moment // the end of the grace
	asSent int64  // until, on the sidecar's clock
}

var endless = validity{until: never, endsAt: never}

func (v validity) orLater(other validity) validity {
	if other.until > v.until {
		return other
	}
	return v
}

func (v validity) within(limit validity) validity {
	return validity{min(v.until, limit.until), min(v.endsAt, limit.endsAt), v.asSent}
}

// A sidecarClock brings the sidecar's times to the client's clock, as docs/clients.md describes.
type sidecarClock struct{ lead time.Duration }

func (c *sidecarClock) measure(askedAt moment, readAt int64) {
	c.lead = min(c.lead, bounded(time.Duration(readAt))-askedAt)
}

// read converts a time that was still `left` away when the sidecar sent it.
func (c *sidecarClock) read(theirs int64, left time.Duration, now moment) moment {
	at := bounded(time.Duration(theirs))
	c.lead = max(c.lead, at-left-now)
	return at - c.lead
}

func (c *sidecarClock) validity(message *pb.Validity, absent validity, now moment) validity {
	if message == nil {
		return absent
	}
	until := c.read(message.HeldUntilBoottimeNanos, span(message.HeldFor), now)
	return validity{until, until + span(message.Grace), message.HeldUntilBoottimeNanos}
}

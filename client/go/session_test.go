package sidelock

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "sidelock.invalid/sidelock.git/client/go/sidelockv1"
)

// A chaos run drives a session with random calls, and with a peer that says random things.
type chaos struct {
	*testing.T
	*rand.Rand
	session  *session
	now      moment
	lead     time.Duration
	promised moment // the latest deadline that the peer has given
	leases   []*lease
	pending  map[<-chan error]moment // with the time by which each must end
	wasValid map[*lease]bool
}

func pick[T any](c *chaos, choices ...T) T { return choices[c.IntN(len(choices))] }

func (c *chaos) deliver(kind byte, stream uint32, data []byte) {
	frame := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(data))), stream)
	frame = append(append(frame, kind, 0), data...)
	cut := c.IntN(len(frame))
	c.session.receive(frame[:cut], c.now)
	c.session.receive(frame[cut:], c.now)
}

func encode(message proto.Message) []byte {
	data, _ := proto.Marshal(message)
	return data
}

func (c *chaos) tell(event *pb.OpenSessionResponse) { c.deliver(typeData, eventStream, encode(event)) }

func (c *chaos) validity() *pb.Validity {
	heldFor, age := pick(c, time.Second, 3*time.Second), pick(c, 0, 0, 0, 2*time.Second)
	c.promised = max(c.promised, c.now-age+heldFor)
	return &pb.Validity{HeldFor: durationpb.New(heldFor), Grace: durationpb.New(200 * time.Millisecond),
		HeldUntilBoottimeNanos: int64(c.now + c.lead - age + heldFor)}
}

func (c *chaos) answer() {
	stream := c.session.lastStream - 2*uint32(c.IntN(4))
	call, awaited := c.session.calls[stream]
	if !awaited {
		return
	}
	if c.IntN(5) == 0 {
		code := pick[byte](c, codeCancelled, codeInvalidArgument, codeNotFound, codeFailedPrecondition, codeAborted)
		c.deliver(typeResponse, stream, []byte{0x0a, 2, 0x08, code})
		return
	}
	var response proto.Message = &pb.ReleaseResponse{Result: pb.ReleaseResult(1 + c.IntN(4))}
	if call.kind == callAcquire {
		response = &pb.AcquireResponse{Outcome: &pb.AcquireResponse_Lease{Lease: &pb.Lease{
			Token: max(call.lease.token, 7), Validity: c.validity(), AskedAtBoottimeNanos: int64(c.now + c.lead),
			HandOverTime: durationpb.New(20 * time.Millisecond)}}}
	}
	c.deliver(typeResponse, stream, protowire.AppendBytes([]byte{0x12}, encode(response)))
}

func (c *chaos) peerActs(some *lease) {
	s := c.session
	switch roll := c.IntN(40); {
	case s.link == linkClosed:
	case s.link == linkOpening:
		c.lead = pick(c, 0, time.Hour, -time.Minute)
		c.tell(&pb.OpenSessionResponse{Event: &pb.OpenSessionResponse_Opened{
			Opened: &pb.Session{ApiLevel: 2, AskedAtBoottimeNanos: int64(c.now + c.lead)}}})
	case roll == 1:
		c.deliver(typeData, eventStream, []byte{0x1a, 0x7f})
	case roll < 4:
		c.tell(&pb.OpenSessionResponse{Event: &pb.OpenSessionResponse_Lost{Lost: &pb.Loss{
			LeaseId: some.LeaseId, Grace: durationpb.New(rest), EndsAtBoottimeNanos: int64(c.now + c.lead + rest)}}})
	case roll < 8:
		c.tell(&pb.OpenSessionResponse{Event: &pb.OpenSessionResponse_Heartbeat{
			Heartbeat: &pb.Heartbeat{Validity: c.validity()}}})
	case roll < 16:
		c.tell(&pb.OpenSessionResponse{Event: &pb.OpenSessionResponse_Successor{Successor: &pb.Successor{
			AfterLeaseId: some.LeaseId, LeaseId: s.lastNumber, Token: some.token + 1,
			UntilBoottimeNanos: int64(c.now + c.lead + time.Second)}}})
	default:
		c.answer()
	}
}

func (c *chaos) lock() {
	wait := pick(c, 0, 100*time.Millisecond, 2*time.Second)
	terms, _ := newTerms(pick(c, "a", "b"), []Option{Wait(wait), Owner(pick(c, "", "me")), pick(c, nil, Shared())})
	l := c.session.lock(terms, c.now, c.now)
	c.leases = append(c.leases, l)
	c.pending[l.result] = c.now + max(wait+answerSlack, answerPatience)
}

// pass lets time go by, with a tick wherever the session asked for one.
func (c *chaos) pass(span time.Duration) {
	end := c.now + span
	for c.session.due <= end {
		c.now = max(c.now, c.session.due)
		c.session.tick(c.now)
	}
	c.now = end
}

func (c *chaos) check() {
	for result, by := range c.pending {
		select {
		case <-result:
			delete(c.pending, result)
		default:
			if c.now > by+time.Millisecond {
				c.Fatal("a call did not end on time")
			}
		}
	}
	for _, l := range c.leases {
		if l.state == leaseWaiting {
			continue
		}
		if l.state == leaseHeld && (l.deadline() > c.promised || l.deadline()+time.Millisecond < c.now) {
			c.Fatal("a lease lasts longer than it was promised, or its end went unannounced")
		}
		if was, seen := c.wasValid[l]; seen && !was && l.state == leaseHeld {
			c.Fatal("a lease became valid again")
		}
		c.wasValid[l] = l.state == leaseHeld
	}
}

func (c *chaos) step() {
	s, some := c.session, c.leases[max(0, len(c.leases)-1-c.IntN(4))]
	link, connection := s.link, s.connections
	switch roll := c.IntN(100); {
	case roll == 99 && link != linkClosed:
		s.disconnect("gone", false, c.now)
		link = linkClosed
	case roll < 15:
		c.lock()
	case roll < 25 && some.state != leaseWaiting:
		c.pending[s.unlock(some, c.now)] = c.now + answerPatience
	case roll < 30 && some.state != leaseWaiting:
		c.pending[s.downgrade(some, c.now)] = c.now + answerPatience
	case roll >= 30 && roll < 35 && some.state == leaseWaiting:
		s.giveBack(some, c.now)
	case roll < 45:
		c.pass(pick(c, time.Millisecond, 30*time.Millisecond, 700*time.Millisecond))
	default:
		c.peerActs(some)
	}
	hungUp := link != linkClosed && (s.link == linkClosed || s.connections != connection)
	if hungUp && slices.ContainsFunc(c.leases, (*lease).inUse) {
		c.Fatal("it hung up on a lease that is in use")
	}
	c.check()
}

func TestWhateverThePeerSaysCallsEndOnTimeAndNothingRemains(t *testing.T) {
	handOvers := 0
	for seed := range uint64(300) {
		c := &chaos{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), session: newSession("test"), now: time.Hour,
			pending: map[<-chan error]moment{}, wasValid: map[*lease]bool{}}
		c.session.lastStream -= 40 // The ids wrap around.
		t.Run("", func(t *testing.T) {
			c.T = t
			c.lock()
			for range 300 {
				c.step()
			}
			c.pass(time.Minute)
			c.check()
			if s := c.session; len(s.leases)+len(s.owned)+len(s.stopping)+len(s.calls) > 0 || s.due < never {
				t.Fatalf("this remains: %v %v %v %v", s.leases, s.owned, s.calls, s.due)
			}
		})
		for _, l := range c.leases {
			if l.token > 7 {
				handOvers++
			}
		}
	}
	if handOvers == 0 {
		t.Fatal("no run passed a lock on")
	}
}

package sidelock

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "sidelock.invalid/sidelock.git/client/go/sidelockv1"
)

const (
	answerSlack    = 500 * time.Millisecond
	answerPatience = 1500 * time.Millisecond
	rest           = 50 * time.Millisecond
	backOffMin     = 5 * time.Millisecond
	backOffMax     = 250 * time.Millisecond
	// A socket may be forbidden for a moment while a sidecar starts.
	forbiddenPatience = time.Second
	// A tick visits every lease, so ticks are kept this far apart for each of them.
	tickSpacing = 200 * time.Nanosecond

	causeSilent = "the sidecar did not answer in time; it may be frozen or short of CPU"
	causeGone   = "the sidecar closed the connection; it may have stopped or restarted"
	causeOld    = "the sidecar is of version 0.1, and this package needs 0.2 or later; upgrade sidelockd"
	causeRanOut = "the grant had run out when it arrived; this process may have been paused"
)

type linkState int

const (
	linkClosed linkState = iota
	linkOpening
	linkOpen
	linkDistrusted // It sent a malformed frame, and stays up only to keep the locks closed.
)

type leaseState int

const (
	leaseWaiting  leaseState = iota
	leaseHeld                // valid until its deadline
	leaseStopping            // lost, and within its grace
	leaseSpent               // lost and let go, but the application has not unlocked it
	leaseUnlocked            // kept so that its release can be repeated
	leaseOver
)

type lease struct {
	*terms
	state  leaseState
	order  uint64     // of its lock call, and then of its unlock
	result chan error // of its lock call, and then of its unlock
	onLoss func(error)

	stream    uint32 // of its unanswered Acquire, or 0
	known     bool   // This session has been sent its Acquire.
	confirmed bool   // This session has granted it, so heartbeats extend it.
	taken     bool   // The application has received it.
	scoped    bool   // WithLock is running work under it.

	askedAt, askAgainAt, waitEndsAt, giveUpAt, handOverUntil moment

	token           uint64
	receipt         []byte
	validity, limit validity
	offer           *pb.Successor
	downgraded      bool
	downgradeStream uint32 // of a Downgrade that waits for the lease to be confirmed, or 0
	succeeded       bool
	loss            *LostError
}

func (l *lease) deadline() moment { return min(l.validity.until, l.limit.until) }

func (l *lease) inUse() bool { return l.state == leaseHeld || l.state == leaseStopping }

func (l *lease) askedExclusive() bool { return l.Mode != pb.Mode_MODE_SHARED && l.Permits == 0 }

type callKind int

const (
	callAcquire callKind = iota
	callRelease
	callDowngrade
	callReport
)

type call struct {
	kind     callKind
	giveUpAt moment
	lease    *lease
	report   proto.Message
	result   chan<- error // has room for the result; may be nil
}

// A session follows the rules of docs/clients.md, whose numbers its comments cite. It does no I/O
// and reads no clock. After each method, its owner makes the connection match `link` and
// `connections`, sends `out`, and arranges for tick to be called at `due`.
type session struct {
	label       string
	link        linkState
	connections uint64 // how many have been asked for
	in, out     []byte
	due         moment

	id                                  string
	clock                               sidecarClock
	fault                               string // why the link is down
	openedAt, connectAt, forbiddenSince moment
	backOff                             time.Duration

	leases     map[uint64]*lease
	owned      ownerIndex
	stopping   ownerIndex // those of them that are in leaseStopping
	leavesOut  bool       // A lease was lost before this session could be sent it.
	calls      map[uint32]call
	lastNumber uint64
	lastStream uint32
}

func newSession(label string) *session {
	return &session{
		label: label, due: never, forbiddenSince: never, backOff: backOffMin, lastStream: eventStream,
		leases: map[uint64]*lease{}, owned: ownerIndex{}, stopping: ownerIndex{}, calls: map[uint32]call{},
	}
}

func (s *session) isDown() bool { return s.link == linkClosed || s.link == linkDistrusted }

func (s *session) schedule(at moment) { s.due = min(s.due, at) }

func (s *session) nextNumber() uint64 {
	s.lastNumber++
	return s.lastNumber
}

// ---- The application's calls ----

// lock begins a wait, which ends with a value on the lease's result.
func (s *session) lock(t *terms, startedAt, now moment) *lease {
	l := &lease{terms: t, order: s.nextNumber(), result: make(chan error, 1), limit: endless}
	l.LeaseId = l.order
	l.waitEndsAt = min(startedAt+bounded(t.wait), never)
	l.giveUpAt = max(l.waitEndsAt+answerSlack, startedAt+answerPatience)
	s.leases[l.LeaseId] = l
	s.owned.add(l)
	switch {
	case s.link == linkOpen:
		s.ask(l, now)
	case s.link == linkClosed && (s.connectAt <= now || l.waitEndsAt <= s.connectAt):
		s.connect(now)
	case s.link == linkClosed:
		s.schedule(s.connectAt)
	}
	s.review(l, now)
	return l
}

// giveBack ends a lease or a wait under which no work was done.
func (s *session) giveBack(l *lease, now moment) {
	if l.state == leaseWaiting {
		s.endWait(l, nil, now)
	} else if l.inUse() {
		l.result = nil // Nobody reads it, and it may still hold the grant.
		s.unlock(l, now)
	}
}

// standing is nil while the lease is valid.
func (s *session) standing(l *lease, now moment) error {
	if l.state == leaseHeld && l.deadline() <= now {
		reason, message := pb.LossReason_LOSS_REASON_UNCONFIRMED,
			"the lease ran out with no renewal: the sidecar is gone, frozen or cut off from Redis"
		if l.limit.until <= l.validity.until {
			reason, message = pb.LossReason_LOSS_REASON_MAX_HOLD, "the lease reached its max_hold"
		}
		s.lose(l, reason, message, never, now)
	}
	switch l.state {
	case leaseHeld:
		return nil
	case leaseStopping, leaseSpent:
		return l.loss
	}
	return ErrNotHeld
}

func (s *session) unlock(l *lease, now moment) <-chan error {
	if err := s.standing(l, now); err != nil {
		return s.unlockLapsed(l, err, now)
	}
	if heir := s.heirOf(l, now); heir != nil {
		s.handOver(l, heir, now)
		return decided(nil)
	}
	l.state, l.order, l.askAgainAt = leaseUnlocked, s.nextNumber(), 0
	s.schedule(l.deadline())
	if s.link == linkOpen && !l.confirmed && l.stream == 0 && !s.hasStoppingTwin(l) {
		s.ask(l, now)
	}
	if !l.known {
		return decided(failure(ErrUnavailable,
			"the lease is over, but the lock stays closed until the sidecar is back, or for a TTL: "+s.fault))
	}
	s.release(l, nil, l.result, now)
	if now <= l.handOverUntil { // Rule 21.
		s.forget(l, leaseOver)
	}
	return l.result
}

func (s *session) unlockLapsed(l *lease, standing error, now moment) <-chan error {
	if l.state != leaseStopping && l.state != leaseSpent {
		return decided(standing)
	}
	awaitsAnswer := l.state == leaseStopping && l.known
	s.forget(l, leaseOver)
	if !awaitsAnswer {
		return decided(standing)
	}
	s.release(l, nil, l.result, now)
	return l.result
}

func (s *session) downgrade(l *lease, now moment) <-chan error {
	if err := s.standing(l, now); err != nil {
		return decided(err)
	}
	switch {
	case l.Permits > 0 || l.Once != nil:
		return decided(failure(ErrInvalid, "a permit, or a lease with Once, cannot be downgraded"))
	case s.hasExclusiveTwin(l):
		return decided(failure(ErrInvalid, "its owner has another exclusive lease on the lock; unlock that first"))
	}
	l.downgraded = true
	result := make(chan error, 1)
	stream := s.expect(call{callDowngrade, now + answerPatience, l, nil, result})
	if s.link != linkOpen {
		s.abandon(stream, s.fault, now)
	} else if l.downgradeStream = stream; l.confirmed {
		s.sendDowngrade(l)
	}
	return result
}

// report makes a call that needs no session, so it does not wait for the opening.
func (s *session) report(method string, request, response proto.Message, now moment) <-chan error {
	if s.link == linkDistrusted {
		return decided(failure(ErrUnavailable, s.fault))
	}
	if s.link == linkClosed {
		s.connect(now)
	}
	result := make(chan error, 1)
	s.send(s.expect(call{callReport, now + answerPatience, nil, response, result}), method, request)
	return result
}

func (s *session) endWaits(err error, now moment) {
	for _, l := range s.leases {
		if l.state == leaseWaiting {
			s.endWait(l, err, now)
		}
	}
}

// stopWork tells the holders that `chosen` picks that the client is closing.
func (s *session) stopWork(chosen func(*lease) bool, now moment) {
	for _, l := range s.leases {
		if chosen(l) {
			s.loseWithGrace(l, pb.LossReason_LOSS_REASON_UNSPECIFIED, "the client was closed", now)
		}
	}
}

// unfinished says whether hanging up now would cut work short, or leave a release unconfirmed. A
// grant that has not been taken counts as work, until its caller gives it back.
func (s *session) unfinished() (working, releasing bool) {
	for _, l := range s.leases {
		working = working || l.inUse() && (l.scoped || !l.taken)
		releasing = releasing || l.state == leaseUnlocked && !l.known
	}
	for _, c := range s.calls {
		releasing = releasing || c.kind == callRelease
	}
	return working, releasing
}

// close ends the remaining leases without a release, as the death of the process would.
func (s *session) close(now moment) {
	s.stopWork(func(*lease) bool { return true }, now)
	for _, l := range s.leases {
		if l.state == leaseStopping {
			s.forget(l, leaseSpent)
		} else {
			s.forget(l, leaseOver)
		}
	}
	s.disconnect("the client was closed", false, now)
}

var succeededAtOnce = func() chan error {
	result := make(chan error)
	close(result)
	return result
}()

func decided(err error) <-chan error {
	if err == nil {
		return succeededAtOnce
	}
	result := make(chan error, 1)
	result <- err
	return result
}

// ---- Leases ----

func (s *session) hasExclusiveTwin(l *lease) bool {
	return s.owned.hasTwin(l, func(t *lease) bool { return t.inUse() && t.askedExclusive() && !t.downgraded })
}

func (s *session) hasStoppingTwin(l *lease) bool {
	return s.stopping.hasTwin(l, func(t *lease) bool { return !t.known })
}

func (s *session) hasUnknownTwin(l *lease) bool {
	return s.leavesOut && s.owned.hasTwin(l, func(t *lease) bool { return t.inUse() && !t.known })
}

// A re-entry may have been granted before the sidecar heard of the downgrade. Readers must then
// stay out.
func (s *session) admitsReaders(l *lease) bool { return l.downgraded && !s.hasExclusiveTwin(l) }

func (s *session) isExclusive(l *lease) bool { return l.askedExclusive() && !s.admitsReaders(l) }

func (s *session) forget(l *lease, state leaseState) {
	l.state = state
	s.dropAcquire(l)
	delete(s.leases, l.LeaseId)
	s.owned.remove(l)
	s.stopping.remove(l)
}

func (s *session) lose(l *lease, reason pb.LossReason, message string, endsAt, now moment) {
	if !l.inUse() {
		return
	}
	l.validity = l.validity.within(l.limit).within(validity{until: now, endsAt: endsAt})
	s.schedule(l.validity.endsAt)
	if l.state == leaseHeld {
		l.state = leaseStopping
		s.stopping.add(l)
		s.leavesOut = s.leavesOut || !l.known
		l.loss = &LostError{reason, message, max(l.validity.endsAt-now, 0)}
		if l.onLoss != nil {
			l.onLoss(l.loss)
		}
	}
}

func (s *session) loseWithGrace(l *lease, reason pb.LossReason, message string, now moment) {
	s.lose(l, reason, message, now+l.validity.endsAt-l.validity.until, now)
}

// letGo sends the one Release of a lease that is not valid, if the sidecar may have that lease.
func (s *session) letGo(l *lease, now moment) {
	if l.known {
		s.release(l, nil, nil, now)
	}
	l.known = false
}

func (s *session) endWait(l *lease, err error, now moment) {
	s.letGo(l, now)
	s.forget(l, leaseOver)
	l.result <- err
}

// waitOn withdraws a wait's Acquire, and asks again under a new id if there is time (rule 13).
func (s *session) waitOn(l *lease, cause string, now moment) {
	if now >= l.waitEndsAt {
		s.endWait(l, failure(ErrUnavailable, cause), now)
		return
	}
	s.letGo(l, now)
	s.dropAcquire(l)
	delete(s.leases, l.LeaseId)
	l.LeaseId, l.offer, l.askAgainAt = s.nextNumber(), nil, min(now+rest, l.waitEndsAt)
	s.leases[l.LeaseId] = l
	s.schedule(l.askAgainAt)
}

// heirOf returns the waiter to which rule 23 lets a valid lease pass its lock, or nil.
func (s *session) heirOf(l *lease, now moment) *lease {
	offer := l.offer
	if offer == nil || s.link != linkOpen || l.downgraded || offer.Token != l.token+1 ||
		now >= bounded(time.Duration(offer.UntilBoottimeNanos))-s.clock.lead {
		return nil
	}
	heir := s.leases[offer.LeaseId]
	if heir == nil || heir.state != leaseWaiting || heir.stream == 0 ||
		s.owned.hasTwin(l, func(twin *lease) bool { return twin.state != leaseUnlocked }) {
		return nil
	}
	return heir
}

func (s *session) handOver(l, heir *lease, now moment) {
	heir.state, heir.token, heir.receipt = leaseHeld, l.offer.Token, l.receipt
	heir.validity, heir.handOverUntil = l.validity.within(l.limit), l.handOverUntil
	s.schedule(heir.deadline())
	s.release(l, &pb.Successor{LeaseId: heir.LeaseId, Token: heir.token, Owner: heir.Owner}, nil, now)
	s.forget(l, leaseOver)
	heir.result <- nil
}

// ---- Requests ----

// Stream ids wrap around, and a wait may outlast that.
func (s *session) unusedStream() uint32 {
	for {
		s.lastStream += 2
		if _, used := s.calls[s.lastStream]; !used && s.lastStream != eventStream {
			return s.lastStream
		}
	}
}

func (s *session) expect(c call) uint32 {
	stream := s.unusedStream()
	s.calls[stream] = c
	s.schedule(c.giveUpAt)
	return stream
}

func (s *session) send(stream uint32, method string, request proto.Message) {
	s.out = appendRequest(s.out, stream, method, request)
}

func (s *session) dropAcquire(l *lease) {
	if l.stream != 0 {
		delete(s.calls, l.stream)
		l.stream = 0
	}
}

// ask sends a lease's Acquire, which is a resume if the lease has been granted.
func (s *session) ask(l *lease, now moment) {
	mode := l.Mode
	l.SessionId, l.Wait, l.Resume = s.id, nil, nil
	if l.state != leaseWaiting {
		l.Resume = &pb.Resume{Token: l.token, Receipt: l.receipt, HeldUntilBoottimeNanos: l.validity.asSent}
		if s.admitsReaders(l) {
			l.Mode = pb.Mode_MODE_SHARED
		}
	} else if l.waitEndsAt < never {
		l.Wait = durationpb.New(max(l.waitEndsAt-now, 0))
	}
	l.stream, l.known, l.askedAt = s.expect(call{kind: callAcquire, giveUpAt: never, lease: l}), true, now
	s.send(l.stream, "Acquire", &l.AcquireRequest)
	l.Mode = mode
}

func (s *session) release(l *lease, heir *pb.Successor, result chan<- error, now moment) {
	stream := s.expect(call{callRelease, now + answerPatience, l, nil, result})
	s.send(stream, "Release", &pb.ReleaseRequest{SessionId: s.id, LeaseId: l.LeaseId,
		NeverReceived: !l.taken, Succeeded: l.succeeded && l.loss == nil, Successor: heir,
		KeepClosed: s.hasUnknownTwin(l)})
	if s.link != linkOpen {
		s.abandon(stream, s.fault, now)
	}
}

func (s *session) sendDowngrade(l *lease) {
	stream := l.downgradeStream
	if _, awaited := s.calls[stream]; !awaited {
		stream = s.unusedStream()
	}
	l.downgradeStream = 0
	s.send(stream, "Downgrade", &pb.DowngradeRequest{SessionId: s.id, LeaseId: l.LeaseId})
}

// askInOrder follows rules 16 to 22.
func (s *session) askInOrder(leases []*lease, now moment) {
	slices.SortFunc(leases, func(a, b *lease) int { return cmp.Compare(a.order, b.order) })
	var others, unlocked, waiting []*lease
	for _, l := range leases {
		switch {
		case l.state == leaseWaiting:
			waiting = append(waiting, l)
		case l.state == leaseHeld && s.isExclusive(l):
			s.ask(l, now)
		case l.state == leaseHeld && s.hasStoppingTwin(l):
			l.askAgainAt = now + rest
			s.schedule(l.askAgainAt)
		case l.state == leaseHeld:
			others = append(others, l)
		case s.hasStoppingTwin(l):
			s.forget(l, leaseOver)
		default:
			unlocked = append(unlocked, l)
		}
	}
	slices.Reverse(unlocked)
	for _, l := range slices.Concat(others, unlocked) {
		s.ask(l, now)
	}
	for _, l := range unlocked {
		s.release(l, nil, nil, now)
	}
	for _, l := range waiting {
		s.ask(l, now)
	}
}

// ---- Time ----

// review does what has come due for a lease, and schedules what comes next.
func (s *session) review(l *lease, now moment) {
	switch {
	case l.state == leaseWaiting:
		endsAt, cause := l.giveUpAt, causeSilent
		if s.isDown() {
			endsAt, cause = l.waitEndsAt, s.fault
		}
		if now >= endsAt {
			s.endWait(l, failure(ErrUnavailable, cause), now)
		} else {
			s.schedule(endsAt)
		}
	case l.state == leaseUnlocked && now >= l.deadline():
		s.forget(l, leaseOver)
	case l.state == leaseUnlocked || s.standing(l, now) == nil:
		s.schedule(l.deadline())
	case now >= l.validity.endsAt:
		s.letGo(l, now)
		s.forget(l, leaseSpent)
	default:
		s.schedule(l.validity.endsAt)
	}
}

func (s *session) tick(now moment) {
	s.due = never
	for stream, c := range s.calls {
		if now >= c.giveUpAt {
			s.abandon(stream, causeSilent, now)
		} else {
			s.schedule(c.giveUpAt)
		}
	}
	var toAsk []*lease
	var inUse, needsLink bool
	for _, l := range s.leases {
		s.review(l, now)
		inUse = inUse || l.inUse()
		if l.state == leaseWaiting || l.state == leaseHeld && !l.confirmed || l.state == leaseUnlocked && !l.known {
			needsLink = true
			if l.askAgainAt > now {
				s.schedule(l.askAgainAt)
			} else if l.stream == 0 && s.link == linkOpen {
				toAsk = append(toAsk, l)
			}
		}
	}
	s.askInOrder(toAsk, now)
	switch {
	case s.link == linkDistrusted && !inUse:
		s.disconnect(s.fault, false, now)
	case s.link == linkDistrusted:
		s.schedule(now + rest)
	case s.link == linkClosed && needsLink && now >= s.connectAt:
		s.connect(now)
	case s.link == linkClosed && needsLink:
		s.schedule(s.connectAt)
	}
	s.due = max(s.due, now+tickSpacing*time.Duration(len(s.leases)))
}

// ---- The connection ----

func (s *session) connect(now moment) {
	s.link, s.openedAt, s.in, s.out = linkOpening, now, nil, nil
	s.connections++
	s.send(eventStream, "OpenSession", &pb.OpenSessionRequest{Client: s.label, TakesSuccessors: true})
}

// disconnect hears that the connection has ended, or could not be made.
func (s *session) disconnect(cause string, forbidden bool, now moment) {
	s.link, s.fault = linkClosed, cause
	s.connectAt, s.backOff = now+s.backOff, min(2*s.backOff, backOffMax)
	for _, l := range s.leases {
		l.known, l.confirmed, l.offer, l.askAgainAt = false, false, nil, 0
	}
	s.abandonAll(now)
	if s.forbiddenSince = min(s.forbiddenSince, now); !forbidden {
		s.forbiddenSince = never
	} else if now-s.forbiddenSince > forbiddenPatience {
		s.endWaits(failure(ErrUnavailable, cause), now)
	}
	s.tick(now)
}

// distrust follows rule 2.
func (s *session) distrust(now moment) {
	if s.link == linkOpening {
		s.disconnect(errMalformed.Error(), false, now)
		return
	}
	s.link, s.fault = linkDistrusted, errMalformed.Error()
	s.abandonAll(now)
	s.tick(now)
}

func (s *session) abandonAll(now moment) {
	for stream := range s.calls {
		s.abandon(stream, s.fault, now)
	}
}

// abandon ends a call that will get no answer.
func (s *session) abandon(stream uint32, cause string, now moment) {
	switch c := s.calls[stream]; {
	case c.kind == callAcquire && c.lease.state == leaseWaiting:
		s.waitOn(c.lease, cause, now)
		c.lease.askAgainAt = 0
	case c.kind == callRelease:
		cause = "the lease is over, but the lock may stay closed for a TTL: " + cause
	case c.kind == callDowngrade:
		cause = "the lease is shared, but other holders may not be admitted yet: " + cause
	}
	s.hearAnswer(frame{stream: stream, code: codeUnavailable, message: cause}, now)
}

// ---- What the sidecar says ----

func (s *session) receive(data []byte, now moment) {
	if len(s.in) > 0 {
		s.in = append(s.in, data...)
		data = s.in
	}
	for connection := s.connections; !s.isDown() && s.connections == connection; {
		f, rest, err := cutFrame(data)
		if err == nil && f.kind == frameIncomplete {
			if len(rest) != len(s.in) {
				s.in = append([]byte(nil), rest...)
			}
			return
		}
		if data = rest; err != nil || !s.hear(f, now) {
			s.distrust(now)
		}
	}
}

// hear, and the functions below it, return false for a malformed message.
func (s *session) hear(f frame, now moment) bool {
	switch {
	case f.kind == frameAnswer && f.stream == eventStream:
		// The sidecar has let go of the session, so hanging up frees nothing.
		s.disconnect(cmp.Or(f.message, causeGone), false, now)
	case f.kind == frameAnswer:
		return s.hearAnswer(f, now)
	case f.kind == frameEvent && f.stream == eventStream:
		return s.hearEvent(f.payload, now)
	}
	return true
}

func (s *session) hearEvent(payload []byte, now moment) bool {
	var message pb.OpenSessionResponse
	if proto.Unmarshal(payload, &message) != nil {
		return false
	}
	switch event := message.Event.(type) {
	case *pb.OpenSessionResponse_Opened:
		if s.link != linkOpening {
			return false
		}
		s.hearOpening(event.Opened, now)
	case *pb.OpenSessionResponse_Heartbeat:
		extension := s.clock.validity(event.Heartbeat.Validity, validity{}, now)
		for _, l := range s.leases {
			if l.state == leaseHeld && l.confirmed {
				l.validity = l.validity.orLater(extension)
			}
		}
	case *pb.OpenSessionResponse_Lost:
		loss := event.Lost
		if l := s.leases[loss.LeaseId]; l != nil {
			s.lose(l, loss.Reason, cmp.Or(loss.Message, loss.Reason.String()),
				s.clock.read(loss.EndsAtBoottimeNanos, span(loss.Grace), now), now)
		}
	case *pb.OpenSessionResponse_Successor:
		if l := s.leases[event.Successor.AfterLeaseId]; l != nil {
			l.offer = event.Successor
		}
	}
	return true
}

func (s *session) hearOpening(opened *pb.Session, now moment) {
	if opened.ApiLevel == 0 {
		s.endWaits(failure(ErrUnavailable, causeOld), now)
		s.disconnect(causeOld, false, now)
		return
	}
	s.link, s.id, s.backOff, s.clock = linkOpen, opened.SessionId, backOffMin, sidecarClock{never}
	s.leavesOut = len(s.stopping) > 0
	s.clock.measure(s.openedAt, opened.AskedAtBoottimeNanos)
	s.tick(now)
}

func (s *session) hearAnswer(f frame, now moment) bool {
	c, awaited := s.calls[f.stream]
	if !awaited {
		return true
	}
	var err error
	if f.code != 0 && c.result != nil {
		err = f.refusal()
	}
	switch l := c.lease; c.kind {
	case callAcquire:
		return s.hearAcquire(l, f, now)
	case callRelease:
		var response pb.ReleaseResponse
		if proto.Unmarshal(f.payload, &response) != nil {
			return false
		}
		err = s.hearRelease(l, response.Result, f.code != 0, err)
	case callDowngrade:
		if f.code == codeInvalidArgument {
			l.downgraded = false
		} else if f.code == codeFailedPrecondition {
			// Heartbeats must not extend a lease that the sidecar does not have.
			s.lose(l, pb.LossReason_LOSS_REASON_GONE, f.message, now, now)
		}
		if l.downgradeStream == f.stream {
			l.downgradeStream = 0
		}
	case callReport:
		if proto.Unmarshal(f.payload, c.report) != nil {
			return false
		}
	}
	delete(s.calls, f.stream)
	if c.result != nil {
		c.result <- err
	}
	return true
}

// hearRelease returns the result of the unlock.
func (s *session) hearRelease(l *lease, result pb.ReleaseResult, refused bool, refusal error) error {
	switch {
	case l.loss != nil:
		return l.loss
	case refused:
		return refusal
	case result == pb.ReleaseResult_RELEASE_RESULT_CANCELLED:
		return nil // It caught up with the lease's resume, which Redis has yet to confirm.
	case l.state == leaseUnlocked:
		s.forget(l, leaseOver)
	}
	if result != pb.ReleaseResult_RELEASE_RESULT_RELEASED {
		return &LostError{Message: "the lease was lost just before its release"}
	}
	return nil
}

func (s *session) hearAcquire(l *lease, f frame, now moment) bool {
	var response pb.AcquireResponse
	if f.code == 0 && (proto.Unmarshal(f.payload, &response) != nil || response.Outcome == nil) {
		return false
	}
	s.dropAcquire(l)
	if l.state == leaseWaiting {
		s.hearWait(l, &response, f, now)
	} else if l.state == leaseHeld {
		s.hearResume(l, response.GetLease(), f, now)
	}
	return true
}

func (s *session) hearWait(l *lease, response *pb.AcquireResponse, f frame, now moment) {
	var refusal error
	switch busy, done := response.GetBusy(), response.GetDone(); {
	case f.code == codeNotFound:
		l.known = false
		s.waitOn(l, "the sidecar ended the session; it may be stopping", now)
		return
	case f.code == codeCancelled:
		refusal = failure(ErrCancelled, f.message)
	case f.code != 0:
		refusal = f.refusal()
	case busy != nil:
		refusal = &BusyError{busy.Name, busy.Holder, span(busy.RemainingTtl)}
	case done != nil:
		refusal = &DoneError{done.Name, done.Holder, done.Client, span(done.Age), span(done.Remaining)}
	case s.accept(l, response.GetLease(), now):
		l.state = leaseHeld
		l.result <- nil
		return
	default:
		s.waitOn(l, causeRanOut, now)
		return
	}
	l.known = false // The sidecar granted nothing, so there is nothing to release.
	s.endWait(l, refusal, now)
}

func (s *session) hearResume(l *lease, grant *pb.Lease, f frame, now moment) {
	switch {
	case f.code == codeAborted || grant != nil && grant.Token != l.token:
		s.loseWithGrace(l, pb.LossReason_LOSS_REASON_GONE, cmp.Or(f.message, "Redis no longer has the lease"), now)
	case grant == nil || !s.accept(l, grant, now):
		if s.link == linkOpen {
			l.askAgainAt = now + rest
			s.schedule(l.askAgainAt)
		}
	case s.admitsReaders(l):
		s.sendDowngrade(l)
	}
}

// accept returns false, and leaves the lease as it was, if the grant has run out.
func (s *session) accept(l *lease, grant *pb.Lease, now moment) bool {
	if grant.AskedAtBoottimeNanos != 0 {
		s.clock.measure(l.askedAt, grant.AskedAtBoottimeNanos)
	}
	valid := l.validity.orLater(s.clock.validity(grant.Validity, validity{}, now))
	limit := l.limit.within(s.clock.validity(grant.Limit, endless, now))
	if min(valid.until, limit.until) <= now {
		return false
	}
	l.token, l.receipt, l.validity, l.limit, l.confirmed = grant.Token, grant.Receipt, valid, limit, true
	l.handOverUntil = never
	if grant.HandOverTime != nil {
		l.handOverUntil = now + span(grant.HandOverTime)
	}
	s.schedule(l.deadline())
	return true
}

// The puppet of the Go package. ../../README.md has the protocol.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"os"
	"strings"
	"sync"
	"time"

	sidelock "sidelock.invalid/sidelock.git/client/go"
	"sidelock.invalid/sidelock.git/client/go/sidelockv1"
)

type fields = map[string]any

type request struct {
	ID, Lease, Target    int
	Call, Address, Owner string
	Name, Value          string
	Names                []string
	Shared, Succeeded    bool
	Permits              int
	Wait                 *float64 `json:"wait_ms"`
	MaxHold              float64  `json:"max_hold_ms"`
	MinHold              float64  `json:"min_hold_ms"`
	CrashDelay           float64  `json:"crash_delay_ms"`
	Once                 float64  `json:"once_ms"`
}

var (
	output sync.Mutex
	leases sync.Map
)

func write(line fields) {
	output.Lock()
	defer output.Unlock()
	if err := json.NewEncoder(os.Stdout).Encode(line); err != nil {
		panic(err)
	}
}

func answer(id int, extra fields, err error) {
	line := fields{"id": id, "result": "ok"}
	maps.Copy(line, extra)
	if err != nil {
		line["result"], line["error"] = "crashed", err.Error()
	}
	for kind, result := range map[error]string{
		sidelock.ErrBusy: "busy", sidelock.ErrUnavailable: "unavailable", sidelock.ErrLost: "lost",
		sidelock.ErrNotHeld: "not held", sidelock.ErrInvalid: "invalid", sidelock.ErrDone: "done",
		sidelock.ErrCancelled: "cancelled", context.Canceled: "cancelled",
	} {
		if errors.Is(err, kind) {
			line["result"] = result
		}
	}
	if busy := new(sidelock.BusyError); errors.As(err, &busy) {
		maps.Copy(line, fields{"name": busy.Name, "holder": busy.Holder,
			"remaining_ms": busy.Remaining.Milliseconds()})
	}
	if done := new(sidelock.DoneError); errors.As(err, &done) {
		maps.Copy(line, fields{"holder": done.Holder, "client": done.Client,
			"age_ms": done.Age.Milliseconds(), "remaining_ms": done.Remaining.Milliseconds()})
	}
	write(line)
}

func duration(milliseconds float64) time.Duration {
	if milliseconds*1e6 >= math.MaxInt64 {
		return math.MaxInt64
	}
	return time.Duration(milliseconds * 1e6)
}

func (r request) options() []sidelock.Option {
	options := []sidelock.Option{
		sidelock.Also(r.Names[1:]...), sidelock.Owner(r.Owner), sidelock.Value(r.Value),
		sidelock.MaxHold(duration(r.MaxHold)), sidelock.MinHold(duration(r.MinHold)),
		sidelock.CrashDelay(duration(r.CrashDelay)), sidelock.Once(duration(r.Once)),
	}
	if r.Wait != nil {
		options = append(options, sidelock.Wait(duration(*r.Wait)))
	}
	if r.Shared {
		options = append(options, sidelock.Shared())
	}
	if r.Permits != 0 {
		options = append(options, sidelock.Permits(r.Permits))
	}
	return options
}

// A cancel that comes too late must leave the lease's context alone, or no loss would be heard.
func lock(cancelled context.Context, client *sidelock.Client, r request) {
	ctx, cancel := context.WithCancel(context.Background())
	keep := context.AfterFunc(cancelled, cancel)
	if len(r.Names) == 0 {
		r.Names = []string{""}
	}
	lease, err := client.Lock(ctx, r.Names[0], r.options()...)
	keep()
	if err != nil {
		answer(r.ID, nil, err)
		return
	}
	leases.Store(r.ID, lease)
	answer(r.ID, fields{"token": lease.Token()}, nil)
	<-lease.Context().Done()
	if loss := new(sidelock.LostError); errors.As(context.Cause(lease.Context()), &loss) {
		reason := strings.ToLower(strings.TrimPrefix(loss.Reason.String(), "LOSS_REASON_"))
		write(fields{"lost": r.ID, "reason": reason, "stop_within_ms": loss.Grace.Milliseconds()})
	}
}

func describe(lock *sidelockv1.Lock) fields {
	holders := []fields{}
	for _, holder := range lock.GetHolders() {
		holders = append(holders, fields{"identity": holder.Identity, "token": holder.Token, "value": holder.Value})
	}
	return fields{"holders": holders, "waiting": append([]string{}, lock.GetWaiting()...)}
}

func status(ctx context.Context, client *sidelock.Client) (fields, error) {
	report, err := client.Status(ctx)
	listed := []fields{}
	for _, lease := range report.GetLeases() {
		listed = append(listed,
			fields{"names": lease.Names, "token": lease.Token, "client": lease.Client, "value": lease.Value})
	}
	return fields{"identity": report.GetIdentity(), "held": report.GetHeld(),
		"waiting": report.GetWaiting(), "leases": listed}, err
}

func perform(ctx context.Context, client *sidelock.Client, r request) (fields, error) {
	found, _ := leases.Load(r.Lease)
	lease, _ := found.(*sidelock.Lease)
	switch r.Call {
	case "unlock":
		if r.Succeeded {
			_ = lease.MarkDone()
		}
		return nil, lease.Unlock()
	case "downgrade":
		return nil, lease.Downgrade()
	case "state":
		return fields{"held": lease.Err() == nil, "valid_for_ms": lease.ValidFor().Milliseconds()}, nil
	case "status":
		return status(ctx, client)
	case "inspect":
		lock, err := client.Inspect(ctx, r.Name)
		return describe(lock), err
	case "watch":
		for lock, err := range client.Watch(ctx, r.Name) {
			if err != nil && !errors.Is(err, sidelock.ErrUnavailable) {
				return nil, err
			}
			state := describe(lock)
			state["more"] = true
			answer(r.ID, state, err)
		}
	case "shutdown":
		client.Shutdown()
		return nil, nil
	case "close":
		return nil, client.Close()
	}
	return nil, errors.New("no result for " + r.Call)
}

func main() {
	var client *sidelock.Client
	cancels := map[int]context.CancelFunc{}
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var r request
		if err := input.Decode(&r); err != nil {
			panic(err)
		}
		ctx, cancel := context.WithCancel(context.Background())
		cancels[r.ID] = cancel
		switch r.Call {
		case "open":
			var err error
			leases.Clear()
			clear(cancels)
			client, err = sidelock.NewClient(sidelock.Config{Address: r.Address})
			answer(r.ID, nil, err)
		case "cancel":
			if cancel := cancels[r.Target]; cancel != nil {
				cancel()
			}
			answer(r.ID, nil, nil)
		case "lock":
			go lock(ctx, client, r)
		default:
			go func(client *sidelock.Client) {
				extra, err := perform(ctx, client, r)
				answer(r.ID, extra, err)
			}(client)
		}
	}
	if client != nil {
		_ = client.Close()
	}
}

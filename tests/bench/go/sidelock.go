package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	sidelock "sidelock.invalid/sidelock.git/client/go"
	pb "sidelock.invalid/sidelock.git/client/go/sidelockv1"
)

// A way leads to a sidecar: the package, or plain gRPC.
type way interface {
	acquire(request *pb.AcquireRequest) (release func())
	report(work, name string)
	close()
}

type sidelockPod struct {
	way
	job job
}

func connectSidelock(j job, socket string) pod {
	if j["via"] != "package" {
		return sidelockPod{connectGRPC(socket), j}
	}
	client := must(sidelock.NewClient(sidelock.Config{Address: socket}))
	must(client.Inspect(context.Background(), "connect"))
	return sidelockPod{packageWay{client}, j}
}

func modeOf(word string) pb.Mode { return pb.Mode(pb.Mode_value["MODE_"+strings.ToUpper(word)]) }

func (p sidelockPod) taker(names []string) taker {
	j := p.job
	if work := j["work"]; work != "" {
		return func() func() {
			p.report(work, names[0])
			return func() {}
		}
	}
	mode, inner, begun := modeOf(j["mode"]), modeOf(j["inner"]), 0
	request := &pb.AcquireRequest{
		Permits: uint32(j.number("permits")), Value: strings.Repeat("v", j.number("value_bytes"))}
	if inner != 0 {
		request.Owner = names[0]
	}
	if once := j.number("once_ms"); once > 0 {
		request.Once = durationpb.New(time.Duration(once) * time.Millisecond)
	}
	releases := make([]func(), max(j.number("depth"), 1))
	releaseAll := func() {
		for _, release := range slices.Backward(releases) {
			release()
		}
	}
	return func() func() {
		for held := range releases {
			request.Names, request.Mode = names, mode
			if held > 0 && inner != 0 {
				request.Mode = inner
			} else if held > 0 || request.Once != nil {
				begun++
				request.Names = []string{fmt.Sprintf("%s/%d", names[0], begun)}
			}
			releases[held] = p.acquire(request)
		}
		return releaseAll
	}
}

type packageWay struct{ client *sidelock.Client }

func (p packageWay) acquire(request *pb.AcquireRequest) func() {
	var options []sidelock.Option
	if len(request.Names) > 1 {
		options = append(options, sidelock.Also(request.Names[1:]...))
	}
	if request.Mode == pb.Mode_MODE_SHARED {
		options = append(options, sidelock.Shared())
	} else if request.Permits > 0 {
		options = append(options, sidelock.Permits(int(request.Permits)))
	}
	if request.Owner != "" || request.Value != "" || request.Once != nil {
		options = append(options,
			sidelock.Owner(request.Owner), sidelock.Value(request.Value), sidelock.Once(request.Once.AsDuration()))
	}
	lease := must(p.client.Lock(context.Background(), request.Names[0], options...))
	if request.Once != nil {
		check(lease.MarkDone())
	}
	return func() { check(lease.Unlock()) }
}

func (p packageWay) report(work, name string) {
	switch ctx := context.Background(); work {
	case "status":
		must(p.client.Status(ctx))
	case "inspect":
		must(p.client.Inspect(ctx, name))
	default:
		for _, err := range p.client.Watch(ctx, name) {
			check(err)
			break
		}
	}
}

func (p packageWay) close() {
	check(p.client.Close())
}

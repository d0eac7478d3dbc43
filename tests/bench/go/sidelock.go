package main

import (
	"context"
	"log"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "sidelock/bench/sidelockv1"
)

// A fixed window stops grpc-go from sending pings to estimate the bandwidth.
const windowBytes = 1 << 20

type sidelockPod struct {
	work       string
	mode       pb.Mode
	permits    uint32
	connection *grpc.ClientConn
	locks      pb.LocksClient
	session    string
	lastLease  atomic.Uint64
}

func connectSidelock(j job, socket string) pod {
	connection := must(grpc.NewClient("unix://"+socket,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes)))
	locks := pb.NewLocksClient(connection)
	events := must(locks.OpenSession(context.Background(), &pb.OpenSessionRequest{Client: "bench"}))
	session := must(events.Recv()).GetOpened().GetSessionId()
	go func() {
		for event, err := events.Recv(); err == nil; event, err = events.Recv() {
			if event.GetLost() != nil {
				log.Fatal(event.GetLost().GetMessage())
			}
		}
	}()
	return &sidelockPod{
		work:       j["work"],
		mode:       pb.Mode(pb.Mode_value["MODE_"+strings.ToUpper(j["mode"])]),
		permits:    uint32(j.number("permits")),
		connection: connection,
		locks:      locks,
		session:    session,
	}
}

func (p *sidelockPod) taker(names []string) taker {
	switch p.work {
	case "status":
		return p.readStatus
	case "list":
		return p.readList
	}
	return func() func() { return p.acquire(names) }
}

func (p *sidelockPod) acquire(names []string) func() {
	ctx, id := context.Background(), p.lastLease.Add(1)
	answer := must(p.locks.Acquire(ctx, &pb.AcquireRequest{
		SessionId: p.session, LeaseId: id, Names: names, Mode: p.mode, Permits: p.permits}))
	if answer.GetLease() == nil {
		log.Fatalf("acquire: %v", answer)
	}
	return func() {
		answer := must(p.locks.Release(ctx, &pb.ReleaseRequest{SessionId: p.session, LeaseId: id}))
		if answer.GetResult() != pb.ReleaseResult_RELEASE_RESULT_RELEASED {
			log.Fatalf("release: %v", answer)
		}
	}
}

func (p *sidelockPod) readStatus() func() {
	return readPages(func(token string) string {
		request := &pb.StatusRequest{PageToken: token}
		return must(p.locks.Status(context.Background(), request)).GetNextPageToken()
	})
}

func (p *sidelockPod) readList() func() {
	return readPages(func(token string) string {
		request := &pb.ListRequest{PageToken: token}
		return must(p.locks.List(context.Background(), request)).GetNextPageToken()
	})
}

// A whole listing is timed as if it were the wait for a lock, with nothing to release.
func readPages(page func(token string) (next string)) func() {
	for token := page(""); token != ""; {
		token = page(token)
	}
	return func() {}
}

func (p *sidelockPod) close() {
	check(p.connection.Close())
}

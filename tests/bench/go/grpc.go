package main

import (
	"context"
	"log"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "sidelock.invalid/sidelock.git/client/go/sidelockv1"
)

// A fixed window stops grpc-go from sending pings to estimate the bandwidth.
const windowBytes = 1 << 20

type grpcPod struct {
	work       string
	mode       pb.Mode
	permits    uint32
	connection *grpc.ClientConn
	session    string
	lastLease  atomic.Uint64
}

func connectGRPC(j job, socket string) pod {
	connection := must(grpc.NewClient("unix://"+socket,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes)))
	events := must(connection.NewStream(context.Background(), &grpc.StreamDesc{ServerStreams: true},
		"/sidelock.v1.Locks/OpenSession"))
	check(events.SendMsg(&pb.OpenSessionRequest{Client: "bench"}))
	check(events.CloseSend())
	var opening pb.OpenSessionResponse
	check(events.RecvMsg(&opening))
	go func() {
		for event := new(pb.OpenSessionResponse); events.RecvMsg(event) == nil; {
			if event.GetLost() != nil {
				log.Fatal(event.GetLost().GetMessage())
			}
		}
	}()
	return &grpcPod{
		work:       j["work"],
		mode:       pb.Mode(pb.Mode_value["MODE_"+strings.ToUpper(j["mode"])]),
		permits:    uint32(j.number("permits")),
		connection: connection,
		session:    opening.GetOpened().GetSessionId(),
	}
}

// invoke is what a generated stub does. A program can link only the package's copy of the messages.
func invoke[Response any](p *grpcPod, method string, request any) *Response {
	response := new(Response)
	check(p.connection.Invoke(context.Background(), method, request, response, grpc.StaticMethod()))
	return response
}

func (p *grpcPod) taker(names []string) taker {
	switch p.work {
	case "status":
		return p.readStatus
	case "list":
		return p.readList
	}
	return func() func() { return p.acquire(names) }
}

func (p *grpcPod) acquire(names []string) func() {
	id := p.lastLease.Add(1)
	answer := invoke[pb.AcquireResponse](p, "/sidelock.v1.Locks/Acquire", &pb.AcquireRequest{
		SessionId: p.session, LeaseId: id, Names: names, Mode: p.mode, Permits: p.permits})
	if answer.GetLease() == nil {
		log.Fatalf("acquire: %v", answer)
	}
	return func() {
		answer := invoke[pb.ReleaseResponse](p, "/sidelock.v1.Locks/Release",
			&pb.ReleaseRequest{SessionId: p.session, LeaseId: id})
		if answer.GetResult() != pb.ReleaseResult_RELEASE_RESULT_RELEASED {
			log.Fatalf("release: %v", answer)
		}
	}
}

func (p *grpcPod) readStatus() func() {
	return readPages(func(token string) string {
		request := &pb.StatusRequest{PageToken: token}
		return invoke[pb.StatusResponse](p, "/sidelock.v1.Locks/Status", request).GetNextPageToken()
	})
}

func (p *grpcPod) readList() func() {
	return readPages(func(token string) string {
		request := &pb.ListRequest{PageToken: token}
		return invoke[pb.ListResponse](p, "/sidelock.v1.Locks/List", request).GetNextPageToken()
	})
}

// A whole listing is timed as if it were the wait for a lock, with nothing to release.
func readPages(page func(token string) (next string)) func() {
	for token := page(""); token != ""; {
		token = page(token)
	}
	return func() {}
}

func (p *grpcPod) close() {
	check(p.connection.Close())
}

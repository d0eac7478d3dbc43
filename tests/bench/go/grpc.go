package main

import (
	"context"
	"log"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "sidelock.invalid/sidelock.git/client/go/sidelockv1"
)

// A fixed window stops grpc-go from sending pings to estimate the bandwidth.
const windowBytes = 1 << 20

type grpcWay struct {
	connection *grpc.ClientConn
	session    string
	lastLease  atomic.Uint64
}

func connectGRPC(socket string) way {
	connection := must(grpc.NewClient("unix://"+socket,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes)))
	events := openStream(context.Background(), connection, "OpenSession", &pb.OpenSessionRequest{Client: "bench"})
	var opening pb.OpenSessionResponse
	check(events.RecvMsg(&opening))
	go func() {
		for event := new(pb.OpenSessionResponse); events.RecvMsg(event) == nil; {
			if event.GetLost() != nil {
				log.Fatal(event.GetLost().GetMessage())
			}
		}
	}()
	return &grpcWay{connection: connection, session: opening.GetOpened().GetSessionId()}
}

func openStream(ctx context.Context, connection *grpc.ClientConn, method string, request any) grpc.ClientStream {
	stream := must(connection.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/sidelock.v1.Locks/"+method))
	check(stream.SendMsg(request))
	check(stream.CloseSend())
	return stream
}

// invoke is what a generated stub does. A program can link only the package's copy of the messages.
func invoke[Response any](p *grpcWay, method string, request any) *Response {
	response := new(Response)
	check(p.connection.Invoke(context.Background(), method, request, response, grpc.StaticMethod()))
	return response
}

func (p *grpcWay) acquire(request *pb.AcquireRequest) func() {
	id := p.lastLease.Add(1)
	request.SessionId, request.LeaseId = p.session, id
	answer := invoke[pb.AcquireResponse](p, "/sidelock.v1.Locks/Acquire", request)
	if answer.GetLease() == nil {
		log.Fatalf("acquire: %v", answer)
	}
	return func() {
		answer := invoke[pb.ReleaseResponse](p, "/sidelock.v1.Locks/Release",
			&pb.ReleaseRequest{SessionId: p.session, LeaseId: id, Succeeded: request.Once != nil})
		if answer.GetResult() != pb.ReleaseResult_RELEASE_RESULT_RELEASED {
			log.Fatalf("release: %v", answer)
		}
	}
}

func (p *grpcWay) report(work, name string) {
	switch work {
	case "status":
		readPages(func(token string) string {
			request := &pb.StatusRequest{PageToken: token}
			return invoke[pb.StatusResponse](p, "/sidelock.v1.Locks/Status", request).GetNextPageToken()
		})
	case "list":
		readPages(func(token string) string {
			request := &pb.ListRequest{PageToken: token}
			return invoke[pb.ListResponse](p, "/sidelock.v1.Locks/List", request).GetNextPageToken()
		})
	case "top":
		invoke[pb.TopResponse](p, "/sidelock.v1.Locks/Top", &pb.TopRequest{})
	case "pods":
		invoke[pb.PodsResponse](p, "/sidelock.v1.Locks/Pods", &pb.PodsRequest{})
	case "inspect":
		invoke[pb.InspectResponse](p, "/sidelock.v1.Locks/Inspect", &pb.InspectRequest{Name: name})
	default:
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		check(openStream(ctx, p.connection, "Watch", &pb.WatchRequest{Name: name}).RecvMsg(&pb.WatchResponse{}))
	}
}

func readPages(page func(token string) (next string)) {
	for token := page(""); token != ""; {
		token = page(token)
	}
}

func (p *grpcWay) close() {
	check(p.connection.Close())
}

// Calls a sidecar with containerd's ttrpc client, and prints what it was answered.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"github.com/containerd/ttrpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "sidelock.invalid/sidelock.git/client/go/sidelockv1"
)

const service = "sidelock.v1.Locks"

var ctx = context.Background()

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func open(client *ttrpc.Client, method string, request any) ttrpc.ClientStream {
	stream, err := client.NewStream(ctx, &ttrpc.StreamDesc{StreamingServer: true}, service, method, request)
	must(err)
	return stream
}

func next(stream ttrpc.ClientStream) (*pb.HoldResponse, error) {
	event := &pb.HoldResponse{}
	return event, stream.RecvMsg(event)
}

func release(client *ttrpc.Client, session string, lease uint64) pb.ReleaseResult {
	released := &pb.ReleaseResponse{}
	must(client.Call(ctx, service, "Release", &pb.ReleaseRequest{SessionId: session, LeaseId: lease}, released))
	return released.Result
}

func useSession(client *ttrpc.Client) {
	opened := &pb.OpenSessionResponse{}
	must(open(client, "OpenSession", &pb.OpenSessionRequest{}).RecvMsg(opened))
	session := opened.GetOpened().SessionId

	// The client puts a deadline and metadata in its envelope.
	timed, cancel := context.WithTimeout(ttrpc.WithMetadata(ctx, ttrpc.MD{"key": {"value"}}), time.Minute)
	defer cancel()
	acquired := &pb.AcquireResponse{}
	request := &pb.AcquireRequest{SessionId: session, LeaseId: 1, Names: []string{"x"}}
	must(client.Call(timed, service, "Acquire", request, acquired))
	fmt.Println("token:", acquired.GetLease().GetToken() > 0)

	refused := open(client, "Hold", &pb.HoldRequest{Names: []string{"x"}, Wait: durationpb.New(0)})
	event, err := next(refused)
	must(err)
	_, err = next(refused)
	fmt.Println("busy:", event.GetBusy().GetHolder(), status.Code(err))
	fmt.Println("release:", release(client, session, 1))
}

func useHold(client *ttrpc.Client) {
	stream := open(client, "Hold", &pb.HoldRequest{Names: []string{"x"}})
	event, err := next(stream)
	must(err)
	fmt.Println("release:", release(client, event.GetHeld().SessionId, event.GetHeld().Lease.LeaseId))
	_, err = next(stream)
	fmt.Println("end:", err)
}

func main() {
	connection, err := net.Dial("unix", os.Args[1])
	must(err)
	client := ttrpc.NewClient(connection)
	useSession(client)
	useHold(client)
	for _, method := range []string{"Inspect", "Nothing"} {
		err = client.Call(ctx, service, method, &pb.InspectRequest{}, &pb.InspectResponse{})
		fmt.Println("error:", status.Code(err))
	}
}

// Usage: program SOCKET ENDING. Holds the lock "x" with grpc-go, and ends that when a line arrives.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "sidelock.invalid/sidelock.git/client/go/sidelockv1"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// On the wire, a WatchRequest is also a HoldRequest with one name.
func callAboutX(ctx context.Context, channel *grpc.ClientConn, method string) grpc.ClientStream {
	stream, err := channel.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/sidelock.v1.Locks/"+method)
	check(err)
	check(stream.SendMsg(&pb.WatchRequest{Name: "x"}))
	check(stream.CloseSend())
	return stream
}

func main() {
	ending := os.Args[2]
	channel, err := grpc.NewClient("unix://"+os.Args[1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(err)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	hold, event := callAboutX(ctx, channel, "Hold"), &pb.HoldResponse{}
	check(hold.RecvMsg(event))
	fmt.Println("holding")

	input := bufio.NewScanner(os.Stdin)
	input.Scan()
	switch ending {
	case "cancel":
		cancel()
	case "release":
		held := event.GetHeld()
		request := &pb.ReleaseRequest{SessionId: held.SessionId, LeaseId: held.Lease.LeaseId}
		check(channel.Invoke(ctx, "/sidelock.v1.Locks/Release", request, &pb.ReleaseResponse{}))
		if err := hold.RecvMsg(event); err != io.EOF {
			log.Fatal("the stream did not end with OK: ", err)
		}
	case "close":
		check(channel.Close())
	case "cancel-and-close":
		cancel()
		check(channel.Close())
	case "close-and-exit":
		check(channel.Close())
		os.Exit(0)
	case "deadline":
		limited, stop := context.WithTimeout(ctx, 200*time.Millisecond)
		defer stop()
		watch := callAboutX(limited, channel, "Watch")
		for err == nil {
			err = watch.RecvMsg(&pb.WatchResponse{})
		}
		fmt.Println("expired:", err)
		input.Scan()
		cancel()
	case "exit":
		os.Exit(0)
	case "crash":
		panic("on purpose")
	default:
		log.Fatal("no such ending")
	}
	input.Scan()
}

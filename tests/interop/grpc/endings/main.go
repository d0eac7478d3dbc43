// Usage: program SOCKET ENDING. Holds the lock "x" with grpc-go, and ends that when a line arrives.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// On the wire, a StringValue is a HoldRequest or a WatchRequest with one name.
func callAboutX(ctx context.Context, channel *grpc.ClientConn, method string) grpc.ClientStream {
	stream, err := channel.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/sidelock.v1.Locks/"+method)
	check(err)
	check(stream.SendMsg(wrapperspb.String("x")))
	check(stream.CloseSend())
	return stream
}

func main() {
	ending := os.Args[2]
	channel, err := grpc.NewClient("unix://"+os.Args[1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(err)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	check(callAboutX(ctx, channel, "Hold").RecvMsg(&emptypb.Empty{}))
	fmt.Println("holding")

	input := bufio.NewScanner(os.Stdin)
	input.Scan()
	switch ending {
	case "cancel":
		cancel()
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
			err = watch.RecvMsg(&emptypb.Empty{})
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

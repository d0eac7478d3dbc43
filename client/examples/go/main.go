// Holds a Sidelock lock while a function runs. Copy hold.go; this file shows how to call it.
//
//	go generate
//	go run . '{"names": ["stock:42"], "wait": "2s"}' 10
package main

//go:generate sh -c "protoc -I../../../proto --plugin=$(go tool -n protoc-gen-go) --plugin=$(go tool -n protoc-gen-go-grpc) --go_out=module=example,Msidelock/v1/locks.proto=example/sidelockv1:. --go-grpc_out=module=example,Msidelock/v1/locks.proto=example/sidelockv1:. sidelock/v1/locks.proto"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"

	pb "example/sidelockv1"
)

func run(requestJSON, seconds string) error {
	request := &pb.HoldRequest{}
	workTime, err := time.ParseDuration(seconds + "s")
	if err = errors.Join(err, protojson.Unmarshal([]byte(requestJSON), request)); err != nil {
		return err
	}
	socket := cmp.Or(os.Getenv("SIDELOCK_SOCKET"), "/run/sidelock/sidelock.sock")
	connection, err := grpc.NewClient("unix:"+socket,
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer connection.Close()

	return Hold(context.Background(), pb.NewLocksClient(connection), request,
		func(ctx context.Context, token uint64) error {
			fmt.Println("holding, with token", token)
			select { // Your work goes here.
			case <-time.After(workTime):
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal(`usage: go run . '{"names": ["stock:42"]}' SECONDS`)
	}
	switch err := run(os.Args[1], os.Args[2]); {
	case err == nil:
		fmt.Println("released")
	case errors.Is(err, ErrBusy):
		fmt.Println(err)
		os.Exit(75)
	case errors.Is(err, ErrLost):
		fmt.Println(err)
		os.Exit(74)
	default:
		fmt.Println("failed:", err)
		os.Exit(69)
	}
}

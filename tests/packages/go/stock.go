//go:build ignore

// Usage: stock FOLDER. Sells from the file "stock" in 8 goroutines, once its input has ended.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	sidelock "sidelock.invalid/sidelock.git/client/go"
)

var errSoldOut = errors.New("sold out")

func sellOne(_ context.Context, lease *sidelock.Lease) error {
	path := os.Args[1] + "/stock"
	text, err := os.ReadFile(path)
	left, malformed := strconv.Atoi(strings.TrimSpace(string(text)))
	if err = errors.Join(err, malformed); err != nil {
		return err
	} else if left == 0 {
		return errSoldOut
	}
	fmt.Println("sold", left, lease.Token())
	return os.WriteFile(path, []byte(strconv.Itoa(left-1)), 0o600)
}

func main() {
	client, err := sidelock.NewClient(sidelock.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	fmt.Println("ready")
	_, _ = io.ReadAll(os.Stdin)
	ends := make(chan error)
	for range 8 {
		go func() {
			var err error
			for err == nil {
				err = client.WithLock(context.Background(), "stock", sellOne, sidelock.Wait(time.Minute))
			}
			ends <- err
		}()
	}
	for range 8 {
		if err := <-ends; !errors.Is(err, errSoldOut) {
			log.Fatal(err)
		}
	}
}

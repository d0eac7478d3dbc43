// Plays redsync's pods in the failover rows, on go-redis and with the defaults of both. The protocol
// is described in ../../parties.py.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
)

const (
	probeInterval = 10 * time.Millisecond
	rivalInterval = 50 * time.Millisecond
	// A third of the default expiry. redsync leaves renewal to the application.
	extendInterval = 8 * time.Second / 3
)

// A pod is a client with connections of its own, which plays its part until the context ends.
type pod struct {
	ctx   context.Context
	locks *redsync.Redsync
	name  string
	calls sync.WaitGroup
}

func connect(topology string, addresses []string) redis.UniversalClient {
	switch topology {
	case "sentinel":
		return redis.NewFailoverClient(
			&redis.FailoverOptions{MasterName: "locks", SentinelAddrs: addresses})
	case "cluster":
		return redis.NewClusterClient(&redis.ClusterOptions{Addrs: addresses})
	}
	return redis.NewClient(&redis.Options{Addr: addresses[0]})
}

func (p *pod) sleep(duration time.Duration) (goOn bool) {
	select {
	case <-p.ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// The holder gives up when Redis says that the lock is gone, or when its time is over.
func (p *pod) hold() {
	mutex := p.locks.NewMutex(p.name)
	if err := mutex.Lock(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("held")
	expiry := time.AfterFunc(time.Until(mutex.Until()), func() { fmt.Println("lost") })
	defer expiry.Stop()
	for pause := extendInterval; p.sleep(pause); {
		var taken *redsync.ErrTaken
		extended, err := mutex.ExtendContext(p.ctx)
		switch {
		case extended:
			expiry.Reset(time.Until(mutex.Until()))
			pause = extendInterval
		case errors.As(err, &taken):
			fmt.Println("lost")
			return
		default:
			pause = rivalInterval
		}
	}
}

func (p *pod) try(name, report string) {
	p.calls.Go(func() {
		if mutex := p.locks.NewMutex(name); mutex.TryLockContext(p.ctx) == nil {
			fmt.Println(report)
			_, _ = mutex.UnlockContext(p.ctx)
		}
	})
}

func (p *pod) probe() {
	for number := 0; number == 0 || p.sleep(probeInterval); number++ {
		p.try(fmt.Sprintf("%s:%d", p.name, number), "granted")
	}
}

func (p *pod) rival() {
	for p.sleep(rivalInterval) {
		p.try(p.name, "entered")
	}
}

func play(ctx context.Context, part, topology, addresses, name string) {
	client := connect(topology, strings.Split(addresses, ","))
	defer client.Close()
	p := &pod{ctx: ctx, locks: redsync.New(goredis.NewPool(client)), name: name}
	map[string]func(){"hold": p.hold, "probe": p.probe, "rival": p.rival}[part]()
	p.calls.Wait()
}

// It plays the parts that it is given, up to a "stop". It returns false at the end of its input.
func playRow(input *bufio.Scanner) bool {
	var pods sync.WaitGroup
	defer pods.Wait()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	for input.Scan() {
		words := strings.Fields(input.Text())
		if words[0] == "stop" {
			return true
		}
		pods.Go(func() { play(ctx, words[0], words[1], words[2], words[3]) })
	}
	return false
}

func main() {
	for input := bufio.NewScanner(os.Stdin); playRow(input); {
		fmt.Println("stopped")
	}
}

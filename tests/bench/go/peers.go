package main

import (
	"context"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis"
	redsyncredigo "github.com/go-redsync/redsync/v4/redis/redigo"
	redsyncrueidis "github.com/go-redsync/redsync/v4/redis/rueidis"
	redigo "github.com/gomodule/redigo/redis"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidiscompat"
	"github.com/redis/rueidis/rueidislock"
)

// One connection, on which rueidis pipelines the calls of all goroutines.
func pipelined(address string) rueidis.ClientOption {
	return rueidis.ClientOption{
		InitAddress:       []string{address},
		ForceSingleClient: true,
		PipelineMultiplex: -1,
	}
}

func uncached(address string) rueidis.ClientOption {
	option := pipelined(address)
	option.DisableCache = true
	return option
}

type redsyncPod struct {
	locks   *redsync.Redsync
	closers []func()
	options []redsync.Option
}

// The address is one server, or the servers of a Redlock joined by "+".
func connectRedsync(j job, address string) pod {
	shortest, longest := j.number("retry_min_us"), j.number("retry_max_us")
	p := &redsyncPod{options: []redsync.Option{
		redsync.WithTries(math.MaxInt),
		redsync.WithRetryDelayFunc(func(int) time.Duration {
			return time.Duration(shortest+rand.IntN(longest-shortest+1)) * time.Microsecond
		}),
	}}
	var pools []redis.Pool
	for server := range strings.SplitSeq(address, "+") {
		pools = append(pools, p.pool(server, j.number("callers") > len(j.pods())))
	}
	p.locks = redsync.New(pools...)
	return p
}

// Of the clients that redsync runs on, rueidis is the fastest for many callers and redigo for one.
func (p *redsyncPod) pool(server string, manyCallers bool) redis.Pool {
	if manyCallers {
		client := must(rueidis.NewClient(uncached(server)))
		p.closers = append(p.closers, client.Close)
		return redsyncrueidis.NewPool(rueidiscompat.NewAdapter(client))
	}
	dial := func() (redigo.Conn, error) { return redigo.Dial("tcp", server) }
	pool := &redigo.Pool{MaxIdle: 1, Dial: dial}
	p.closers = append(p.closers, func() { check(pool.Close()) })
	return redsyncredigo.NewPool(pool)
}

func (p *redsyncPod) taker(names []string) taker {
	mutex := p.locks.NewMutex(names[0], p.options...)
	release := func() { must(mutex.Unlock()) }
	return func() func() {
		check(mutex.Lock())
		return release
	}
}

func (p *redsyncPod) close() {
	for _, closer := range p.closers {
		closer()
	}
}

type rueidislockPod struct {
	locker    rueidislock.Locker
	contended bool
}

func connectRueidislock(j job, address string) pod {
	return rueidislockPod{must(rueidislock.NewLocker(rueidislock.LockerOption{
		ClientOption:   pipelined(address),
		KeyMajority:    1,
		NoLoopTracking: true,
		// With one key this is only a time limit, and the default, 20 ms, fails on a busy machine.
		TryNextAfter: time.Second,
	})), j.number("hot") == 1}
}

func (p rueidislockPod) taker(names []string) taker {
	if p.contended {
		return func() func() { return p.takeContended(names[0]) }
	}
	return func() func() {
		_, release, err := p.locker.WithContext(context.Background(), names[0])
		check(err)
		return release
	}
}

// With one key, a waiter now and then misses its wake-up and would sleep for good, so each wait
// starts again after this long.
const rueidislockPatience = 100 * time.Millisecond

func (p rueidislockPod) takeContended(name string) func() {
	for {
		ctx, cancel := context.WithCancel(context.Background())
		timer := time.AfterFunc(rueidislockPatience, cancel)
		_, release, err := p.locker.WithContext(ctx, name)
		if timer.Stop() {
			check(err)
			return release
		}
		if err == nil {
			release()
		}
	}
}

func (p rueidislockPod) close() {
	p.locker.Close()
}

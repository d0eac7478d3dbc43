// Runs the benchmark's jobs with redsync, rueidislock, or Sidelock by its package or over gRPC.
// The protocol is described in ../c/driver.c.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"github.com/redis/rueidis"
)

// A taker takes a lock, and returns what gives it back.
type taker func() (release func())

// A pod is one client of a lock library, with connections of its own.
type pod interface {
	taker(names []string) taker
	close()
}

var connectors = map[string]func(j job, address string) pod{
	"redsync":     connectRedsync,
	"rueidislock": connectRueidislock,
	"sidelock":    connectSidelock,
}

// A run is a job that has been set up.
type run struct {
	job      job
	pods     []pod
	shops    []rueidis.Client
	standing []func()
	tallies  []tally
	referee  referee
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func setUp(j job) *run {
	runtime.SetDefaultGOMAXPROCS() // The benchmark may have moved this process to other cores.
	r := &run{job: j, tallies: make([]tally, j.number("callers"))}
	for _, address := range j.pods() {
		r.pods = append(r.pods, connectors[j["lock"]](j, address))
		if j["stock"] != "" {
			r.shops = append(r.shops, must(rueidis.NewClient(uncached(j["stock"]))))
		}
	}
	for holder := range j.number("standing") {
		r.standing = append(r.standing, r.pods[0].taker(j.namesOf(len(r.tallies)+holder))())
	}
	return r
}

func (r *run) tearDown() {
	for _, release := range r.standing {
		release()
	}
	for _, pod := range r.pods {
		pod.close()
	}
	for _, shop := range r.shops {
		shop.Close()
	}
}

func (r *run) sell(shop rueidis.Client) {
	ctx, key := context.Background(), r.job["name"]+":sold"
	sold := must(shop.Do(ctx, shop.B().Get().Key(key).Build()).AsInt64())
	check(shop.Do(ctx, shop.B().Set().Key(key).Value(strconv.FormatInt(sold+1, 10)).Build()).Error())
}

func (r *run) loop(caller int, end time.Time) {
	var own tally
	take := r.pods[caller%len(r.pods)].taker(r.job.namesOf(caller))
	for asked := time.Now(); asked.Before(end) || own.waits == nil; {
		release := take()
		own.waits = append(own.waits, min(time.Since(asked), max(end.Sub(asked), 0)))
		r.referee.enter()
		if r.shops != nil {
			r.sell(r.shops[caller%len(r.shops)])
		}
		r.referee.leave()
		release()
		if asked = time.Now(); asked.Before(end) {
			own.pairs++
		}
	}
	r.tallies[caller] = own
}

func (r *run) measure() {
	r.referee.capacity = int64(r.job.number("capacity"))
	r.referee.start = time.Now()
	end := r.referee.start.Add(r.job.duration())
	var callers sync.WaitGroup
	for caller := range r.tallies {
		callers.Go(func() { r.loop(caller, end) })
	}
	callers.Wait()
}

func main() {
	// With a heap this small the default would collect hundreds of times a second.
	debug.SetGCPercent(1000)
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		r := setUp(parseJob(input.Text()))
		fmt.Println("ready")
		input.Scan()
		r.measure()
		fmt.Println("done")
		input.Scan()
		r.tearDown()
		check(json.NewEncoder(os.Stdout).Encode(report(r.tallies, r.referee.overlaps.Load())))
	}
}

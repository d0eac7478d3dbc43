package main

import (
	"slices"
	"sync/atomic"
	"time"
)

// A tally is what one caller measured. See ../c/tally.h.
type tally struct {
	waits []time.Duration
	pairs int
}

func report(tallies []tally, overlaps int64) map[string]any {
	var all tally
	for _, one := range tallies {
		all.waits = append(all.waits, one.waits...)
		all.pairs += one.pairs
	}
	slices.Sort(all.waits)
	grants := len(all.waits)
	return map[string]any{
		"pairs":    all.pairs,
		"grants":   grants,
		"overlaps": overlaps,
		"p50_ns":   all.waits[grants/2],
		"p99_ns":   all.waits[grants*99/100],
		"worst_ns": all.waits[grants-1],
	}
}

const (
	linger      = time.Millisecond
	lingerEvery = 100 * time.Millisecond
)

// A referee counts the holders of a contended lock. See ../c/referee.h.
type referee struct {
	capacity                   int64
	start                      time.Time
	inside, overlaps, lingered atomic.Int64
}

func (r *referee) enter() {
	if r.capacity == 0 {
		return
	}
	if r.inside.Add(1) > r.capacity {
		r.overlaps.Add(1)
	}
	now, last := int64(time.Since(r.start)), r.lingered.Load()
	if now-last > int64(lingerEvery) && r.lingered.CompareAndSwap(last, now) {
		time.Sleep(linger)
	}
}

func (r *referee) leave() {
	if r.capacity != 0 {
		r.inside.Add(-1)
	}
}

package main

import (
	"context"

	sidelock "sidelock.invalid/sidelock.git/client/go"
)

type packagePod struct{ client *sidelock.Client }

func connectSidelock(j job, socket string) pod {
	if j["via"] != "package" {
		return connectGRPC(j, socket)
	}
	client := must(sidelock.NewClient(sidelock.Config{Address: socket}))
	must(client.Status(context.Background()))
	return packagePod{client}
}

func (p packagePod) taker(names []string) taker {
	return func() func() {
		lease := must(p.client.Lock(context.Background(), names[0]))
		return func() { check(lease.Unlock()) }
	}
}

func (p packagePod) close() {
	check(p.client.Close())
}

package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A job is one line of work for a driver. The words are described in ../c/job.h.
type job map[string]string

func parseJob(line string) job {
	words := job{}
	for _, word := range strings.Fields(line) {
		key, value, _ := strings.Cut(word, "=")
		words[key] = value
	}
	return words
}

func (j job) number(key string) int {
	if j[key] == "" {
		return 0
	}
	return must(strconv.Atoi(j[key]))
}

func (j job) duration() time.Duration {
	return must(time.ParseDuration(j["seconds"] + "s"))
}

func (j job) pods() []string {
	return strings.Split(j["pods"], ",")
}

func (j job) namesOf(caller int) []string {
	name := j["name"]
	if j.number("hot") == 0 {
		name = fmt.Sprintf("%s:%d", name, caller)
	}
	names := []string{name}
	for extra := 1; extra < j.number("names"); extra++ {
		names = append(names, fmt.Sprintf("%s:%d", name, extra))
	}
	for i := range names {
		names[i] += strings.Repeat("-", max(0, j.number("name_bytes")-len(names[i])))
	}
	return names
}

package sidelock

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAddressesAsPeopleTypeThem(t *testing.T) {
	t.Setenv("SIDELOCK_SOCKET", " unix:///from/env\n")
	for given, expected := range map[string]string{
		"":                       "unix /from/env",
		" ":                      "unix /from/env",
		" UNIX:/a/b ":            "unix /a/b",
		"dir/a:1":                "unix dir/a:1",
		"tcp://localhost:7479":   "tcp localhost:7479",
		"TCP://[::1]:7479/":      "tcp [::1]:7479",
		"tcp://localhost":        "",
		"tcp://localhost:70000":  "",
		"localhost:7479":         "",
		"http://localhost:7479":  "",
		`"/a/b"`:                 "",
		strings.Repeat("a", 108): "",
	} {
		found, err := resolveAddress(given)
		if strings.TrimSpace(found.network+" "+found.place) != expected || errors.Is(err, ErrInvalid) != (expected == "") {
			t.Errorf("%q gave %v, %v", given, found, err)
		}
	}
}

func TestADurationWithNoUnitIsRefused(t *testing.T) {
	for _, option := range []Option{Once(86400), CrashDelay(2)} {
		if _, err := newTerms("a", []Option{option}); !errors.Is(err, ErrInvalid) {
			t.Errorf("got %v", err)
		}
	}
	if _, err := newTerms("a", []Option{Once(time.Millisecond), CrashDelay(0)}); err != nil {
		t.Error(err)
	}
}

func TestThePerUserSocketMustBePrivate(t *testing.T) {
	folder := t.TempDir()
	socket := filepath.Join(folder, "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for mode, refused := range map[fs.FileMode]bool{0o700: false, 0o777: true} {
		if err := os.Chmod(folder, mode); err != nil {
			t.Fatal(err)
		}
		if err := checkPrivate(socket); errors.Is(err, fs.ErrPermission) != refused {
			t.Errorf("a folder with mode %v gave %v", mode, err)
		}
	}
}

func TestTheClockCountsASuspend(t *testing.T) {
	for _, hasUptime := range []bool{true, false} {
		var monotonic, wall, uptime, expected time.Duration
		clock := suspendClock{read: func() (_, _ time.Duration) { return monotonic, wall }}
		if hasUptime {
			clock.uptime = func() time.Duration { return uptime }
		}
		for _, each := range []struct{ running, asleep, step time.Duration }{
			{running: time.Second}, {asleep: time.Hour}, {step: -time.Minute}, {asleep: time.Second}, {step: time.Hour},
		} {
			monotonic += each.running
			uptime += each.running + each.asleep
			wall += each.running + each.asleep + each.step
			if expected += each.running + each.asleep; !hasUptime {
				expected += max(each.step, 0)
			}
			if now := clock.now(); now != expected {
				t.Errorf("after %+v it reads %v, not %v; uptime: %v", each, now, expected, hasUptime)
			}
		}
	}
}

func TestBadInputIsRefusedWithNoSidecar(t *testing.T) {
	for i, option := range []Option{
		Also(""), Also("\xff"), Also("a\x00"), Also(make([]string, 64)...), Permits(0), Permits(-1),
		Owner("\xff"), Value(strings.Repeat("v", 5<<20)), Wait(-1), Once(-1), MaxHold(-1),
	} {
		if _, err := newTerms("a", []Option{option}); !errors.Is(err, ErrInvalid) {
			t.Errorf("option %d gave %v", i, err)
		}
	}
	if _, err := NewClient(Config{Label: "\xff"}); !errors.Is(err, ErrInvalid) {
		t.Errorf("the label gave %v", err)
	}
}

func TestAnotherProgramsTextCannotSteerATerminal(t *testing.T) {
	for _, err := range []error{&BusyError{"\x1b", "\x1b", 0}, &DoneError{Holder: "\x1b"}, &LostError{Message: "\x1b"}} {
		if text := fmt.Sprint(err); strings.Contains(text, "\x1b") || !strings.Contains(text, `\x1b`) {
			t.Errorf("%q", text)
		}
	}
}

package sidelock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

const (
	defaultSocket     = "/run/sidelock/sidelock.sock"
	socketPathSizeMax = 107
)

var (
	unixScheme = regexp.MustCompile(`^(?i)unix:(//)?`)
	tcpAddress = regexp.MustCompile(`^(?i)tcp://([^/]*)/?$`)
	notAPath   = regexp.MustCompile(`^["']|^[^/]*:(/|[0-9][^/:]*$)`)
)

type address struct {
	network, place string
	perUser        bool // It is the fallback, which may lie in /tmp.
}

// resolveAddress chooses as common/socket_path.c does, and also takes tcp://HOST:PORT.
func resolveAddress(given string) (address, error) {
	clean := func(text string) string { return unixScheme.ReplaceAllString(strings.TrimSpace(text), "") }
	chosen := cmp.Or(clean(given), clean(trustedEnv("SIDELOCK_SOCKET")))
	if match := tcpAddress.FindStringSubmatch(chosen); match != nil {
		host, port, _ := net.SplitHostPort(match[1])
		if number, err := strconv.ParseUint(port, 10, 16); host == "" || number == 0 || err != nil {
			return address{}, failure(ErrInvalid, "a TCP address needs a host and a port, as in tcp://127.0.0.1:7479")
		}
		return address{"tcp", match[1], false}, nil
	}
	if notAPath.MatchString(chosen) {
		return address{}, failure(ErrInvalid,
			"write the sidecar's address with no quotes, as a path such as "+defaultSocket+" or as tcp://HOST:PORT")
	}
	found := address{"unix", cmp.Or(chosen, defaultSocket), false}
	if chosen == "" && os.Geteuid() > 0 && !exists(filepath.Dir(defaultSocket)) {
		found = address{"unix", fmt.Sprintf("/tmp/sidelock-%d/sidelock.sock", os.Geteuid()), true}
		if runtime := trustedEnv("XDG_RUNTIME_DIR"); strings.HasPrefix(runtime, "/") {
			found.place = runtime + "/sidelock/sidelock.sock"
		}
	}
	if len(found.place) > socketPathSizeMax {
		return address{}, failure(ErrInvalid, "the socket path is over the system's 107 bytes; use a shorter one")
	}
	return found, nil
}

// trustedEnv ignores the environment of a set-user-id program, which its caller chose.
func trustedEnv(name string) string {
	if os.Geteuid() != os.Getuid() || os.Getegid() != os.Getgid() {
		return ""
	}
	return os.Getenv(name)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// dial fails with the cause and the remedy. The error matches [fs.ErrPermission] if waiting is
// unlikely to help.
func (a address) dial(ctx context.Context) (socket net.Conn, err error) {
	// A sidecar that started after this process may have made the default socket since.
	if a.perUser && exists(defaultSocket) {
		a = address{"unix", defaultSocket, false}
	}
	if a.perUser {
		err = checkPrivate(a.place)
	}
	if err == nil {
		// With no keep-alive, as a connection that this side closes frees its locks.
		dialer := net.Dialer{Timeout: answerPatience, KeepAlive: -1}
		socket, err = dialer.DialContext(ctx, a.network, a.place)
	}
	if err != nil {
		return nil, &dialError{a.place, err}
	}
	return socket, nil
}

type dialError struct {
	place string
	cause error
}

func (e *dialError) Unwrap() error { return e.cause }

func (e *dialError) Error() string {
	remedy := e.cause.Error()
	switch {
	case errors.Is(e.cause, fs.ErrNotExist), errors.Is(e.cause, syscall.ENOTDIR):
		remedy = "the socket does not exist; start sidelockd, or set SIDELOCK_SOCKET to its socket"
	case errors.Is(e.cause, syscall.ECONNREFUSED):
		remedy = "nothing listens there; start sidelockd, or set SIDELOCK_SOCKET to its socket"
	case errors.Is(e.cause, syscall.EACCES), errors.Is(e.cause, syscall.EPERM):
		remedy = "permission denied; run in the socket's group, or widen sidelockd's --socket-mode"
	case errors.Is(e.cause, syscall.EAGAIN):
		remedy = "it accepts no more connections; it may be frozen or at its limit"
	}
	return fmt.Sprintf("cannot reach the sidecar at %s: %s", e.place, remedy)
}

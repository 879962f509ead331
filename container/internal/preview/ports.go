package preview

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/berth-run/berth/harness"
)

// Reserved is the code of a refusal to expose a port of berthd's.
const Reserved harness.RefusalCode = "port_reserved"

// dialTimeout is for a server whose queue of connections is full.
const dialTimeout = 10 * time.Second

var (
	errReserved     = errors.New("the port is berthd's")
	errNotListening = errors.New("nothing listens")
)

func reservedMessage(port int) string {
	return fmt.Sprintf("port %d is one of berthd's own, and is never exposed; run the server on another port", port)
}

// Check refuses a port that cannot be exposed now, and reports whether something listens on it.
func Check(ctx context.Context, port int) (listening bool, err error) {
	conn, err := dial(ctx, port)
	switch {
	case err == nil:
		return true, conn.Close()
	case errors.Is(err, errNotListening):
		return false, nil
	case errors.Is(err, errReserved):
		return false, harness.Refuse(Reserved, "%s", reservedMessage(port))
	}
	return false, err
}

func dialAddress(ctx context.Context, _, address string) (net.Conn, error) {
	_, text, _ := net.SplitHostPort(address)
	port, err := strconv.Atoi(text)
	if err != nil {
		return nil, err
	}
	return dial(ctx, port)
}

// dial connects to a loopback port that is not berthd's. It looks again once connected, since
// berthd opens ports as it goes.
func dial(ctx context.Context, port int) (net.Conn, error) {
	if err := refuseOwn(port); err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	conn, err := dialer.DialContext(ctx, "tcp4", "127.0.0.1:"+strconv.Itoa(port))
	if errors.Is(err, syscall.ECONNREFUSED) {
		// A server that binds "localhost" may have ::1 alone. A container may have no IPv6 at all.
		if conn, err = dialer.DialContext(ctx, "tcp6", "[::1]:"+strconv.Itoa(port)); err != nil {
			err = errNotListening
		}
	}
	if err != nil {
		return nil, err
	}
	if err := refuseOwn(port); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// refuseOwn asks the kernel which ports this process listens on, so that no list can fall behind.
func refuseOwn(port int) error {
	dir, err := os.Open("/proc/self/fd")
	if err != nil {
		dir, err = os.Open("/dev/fd") // macOS
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); listeningPort(fd) == port {
			return errReserved
		}
	}
	return err
}

// listeningPort returns 0 for a descriptor that is no socket, or is a connected one.
func listeningPort(fd int) int {
	if _, err := syscall.Getpeername(fd); !errors.Is(err, syscall.ENOTCONN) {
		return 0
	}
	address, _ := syscall.Getsockname(fd)
	switch address := address.(type) {
	case *syscall.SockaddrInet4:
		return address.Port
	case *syscall.SockaddrInet6:
		return address.Port
	}
	return 0
}

package proc

import (
	"os"
	"os/signal"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ReapOrphans collects, for the rest of this process's life, the children that it inherits as
// PID 1. It leaves alone those started by this package, whose owners want their exit codes, so
// nothing else in the process may start any.
func ReapOrphans() {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for ; ; <-exits {
			for pid := nextZombie(); pid > 0; pid = nextZombie() {
				reap(pid)
			}
		}
	}()
}

// nextZombie returns a child that has exited, without collecting it, or 0.
func nextZombie() int {
	var info unix.Siginfo
	if unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil {
		return 0
	}
	// x/sys leaves the rest of siginfo_t opaque. The pid is the first member of its union.
	return int((*struct {
		_   [3]int32
		_   [0]uintptr
		pid int32
	})(unsafe.Pointer(&info)).pid)
}

func reap(pid int) {
	starting.Lock()
	own := started[pid]
	if own == nil {
		_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil) // its owner may have collected it meanwhile
	}
	starting.Unlock()
	if own != nil {
		<-own.exited
	}
}

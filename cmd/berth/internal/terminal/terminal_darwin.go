package terminal

import (
	"os"

	"golang.org/x/sys/unix"
)

func discardInput(terminal *os.File) {
	_ = unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCFLUSH, unix.TCIFLUSH)
}

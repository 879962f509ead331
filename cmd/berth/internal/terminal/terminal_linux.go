package terminal

import (
	"os"

	"golang.org/x/sys/unix"
)

func discardInput(terminal *os.File) {
	_ = unix.IoctlSetInt(int(terminal.Fd()), unix.TCFLSH, unix.TCIFLUSH)
}

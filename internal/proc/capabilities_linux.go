package proc

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// noSetuidFixup is SECBIT_NO_SETUID_FIXUP, under which a change of user drops no capability.
const noSetuidFixup = 1 << 2

// withholdCapabilities undoes, for the calling thread, the two settings with which a platform can
// give root's capabilities to every user, as Cloudflare Containers does. The thread must be locked.
func withholdCapabilities() error {
	// A kernel that refuses either question has no such setting.
	_ = unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
	bits, _ := unix.PrctlRetInt(unix.PR_GET_SECUREBITS, 0, 0, 0, 0)
	if bits&noSetuidFixup == 0 {
		return nil
	}
	err := unix.Prctl(unix.PR_SET_SECUREBITS, uintptr(bits&^noSetuidFixup), 0, 0, 0)
	if err != nil && unix.Geteuid() == 0 { // no other user switches
		return fmt.Errorf("other users would keep root's capabilities, since SECBIT_NO_SETUID_FIXUP cannot be cleared: %w", err)
	}
	return nil
}

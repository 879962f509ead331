package proc_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/berth-run/berth/internal/proc"
	"github.com/berth-run/berth/internal/test/rig"
)

// shareCapabilities sets up the test's thread so that any user would keep the right to read every
// file. The thread stays locked, and so ends with the test.
func shareCapabilities(t *testing.T) proc.User {
	rig.NeedRoot(t)
	runtime.LockOSThread()
	const noSetuidFixup = 1 << 2
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	readErr := unix.Capget(&header, &sets[0])
	sets[0].Inheritable |= 1 << unix.CAP_DAC_OVERRIDE
	user, userErr := proc.UnusedUser()
	if err := errors.Join(readErr, userErr, unix.Capset(&header, &sets[0]),
		unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, unix.CAP_DAC_OVERRIDE, 0, 0),
		unix.Prctl(unix.PR_SET_SECUREBITS, noSetuidFixup, 0, 0, 0)); err != nil {
		t.Fatal(err)
	}
	return user
}

func TestAnotherUsersProcessHasNoCapabilities(t *testing.T) {
	spec := shell(`grep -E '^Cap(Prm|Eff|Amb)' /proc/self/status`)
	spec.User = shareCapabilities(t)
	var status strings.Builder
	if _, err := proc.NewOwner().Family("run").Run(t.Context(), spec, proc.Streams{Stdout: &status}); err != nil {
		t.Fatal(err)
	}
	if strings.Count(status.String(), "\t0000000000000000\n") != 3 {
		t.Errorf("the process has\n%s", &status)
	}
}

func TestDoHasNoCapabilitiesOverFiles(t *testing.T) {
	private := filepath.Join(t.TempDir(), "private")
	if err := os.WriteFile(private, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	err := shareCapabilities(t).Do(func() error {
		_, err := os.ReadFile(private)
		return err
	})
	if !errors.Is(err, fs.ErrPermission) {
		t.Errorf("reading root's file gave %v", err)
	}
}

package proc_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/berth-run/berth/internal/proc"
)

func shell(script string) proc.Spec {
	return proc.Spec{Path: "/bin/sh", Args: []string{"-c", script}, Env: []string{"PATH=/usr/bin:/bin"}}
}

func alive(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}

// startAll runs script and returns the pids that it prints, one a line.
func startAll(t *testing.T, family proc.Family, count int, script string) []int {
	output, file, err := proc.NewOutput()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	spec := shell(script)
	spec.Stdout = file
	if _, err := family.Start(spec); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { family.End(0) })
	var pids []int
	for lines := bufio.NewScanner(output); len(pids) < count && lines.Scan(); {
		pid, _ := strconv.Atoi(lines.Text())
		pids = append(pids, pid)
	}
	if len(pids) != count {
		t.Fatalf("got pids %v", pids)
	}
	return pids
}

func TestEndFindsEveryDescendant(t *testing.T) {
	owner := proc.NewOwner()
	doomed := startAll(t, owner.Family("a"), 4, `
		sh -c 'trap "" TERM; echo $$; exec sleep 300' &
		(env -i setsid sh -c 'echo $$; exec sleep 300' &)
		bash -c 'trap "" TERM; ulimit -S -x 5; echo $$; exec sleep 300' &
		echo $$; wait`)
	bystander := startAll(t, owner.Family("b"), 1, `echo $$; exec sleep 300`)[0]
	owner.Family("a").End(100 * time.Millisecond)
	for _, pid := range doomed {
		if alive(pid) {
			t.Errorf("process %d of %v survived", pid, doomed)
		}
	}
	if !alive(bystander) {
		t.Fatal("another family was ended")
	}
	owner.End(time.Second)
	if alive(bystander) {
		t.Error("the owner's End left a process")
	}
}

func TestRunKeepsAllOutputAndIgnoresBackgroundChildren(t *testing.T) {
	family := proc.NewOwner().Family("run")
	defer family.End(0)
	input := strings.Repeat("0123456789", 20_000)
	for range 50 {
		var stdout, stderr strings.Builder
		code, err := family.Run(t.Context(), shell(`sleep 300 & cat; echo oops >&2; exit 7`),
			proc.Streams{Stdin: strings.NewReader(input), Stdout: &stdout, Stderr: &stderr})
		if err != nil || code != 7 || stdout.String() != input || stderr.String() != "oops\n" {
			t.Fatalf("code %d, error %v, %d bytes out, stderr %q", code, err, stdout.Len(), stderr.String())
		}
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := proc.NewOwner().Family("run").Run(ctx, shell(`sleep 300`), proc.Streams{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

package filesync

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/internal/archive"
	"github.com/berth-run/berth/internal/proc"
	"github.com/berth-run/berth/internal/redact"
)

var (
	//go:embed probe.sh
	probeScript string
	//go:embed head.sh
	headScript string
)

const (
	// removeScript removes the paths that it reads, and the directories that this empties.
	removeScript = `while IFS= read -r -d '' path; do
		[ -d "$path" ] && [ ! -L "$path" ] || rm -f -- "$path" || exit
		case $path in */*) rmdir -p -- "${path%/*}" 2>/dev/null ;; esac
	done; true`
	// batchPaths keeps a request within berthd's limit, with paths of any length.
	batchPaths = 2000
	// begun comes before a script's output, since the login profile may print too.
	begun = "\x00berth\x00"
)

// run runs a script in the workspace, with the paths as its input, and returns its output.
func (s *Syncer) run(ctx context.Context, script string, variables map[string]string, paths []string) (string, error) {
	var command, input strings.Builder
	for name, value := range variables {
		fmt.Fprintf(&command, "%s=%s\n", name, proc.ShellQuote(value))
	}
	for _, path := range paths {
		input.WriteString(path + "\x00")
	}
	fmt.Fprintf(&command, "printf %%s '%s' | base64 -d | {\n%s\n}", base64.StdEncoding.EncodeToString([]byte(input.String())), script)
	return runScript(ctx, s.Berthd, wire.Exec{Command: command.String(), Cwd: s.Workdir, User: "agent"})
}

// runScript returns the output of a script that must succeed.
func runScript(ctx context.Context, berthd client.Commands, script wire.Exec) (string, error) {
	var stdout strings.Builder
	stderr := redact.NewTail(nil)
	script.Command = `printf '\0berth\0'; ` + script.Command
	code, err := berthd.Exec(ctx, script, &stdout, stderr)
	if err == nil && code != 0 {
		err = fmt.Errorf("a script in the container exited with status %d: %s", code, stderr)
	}
	_, output, _ := strings.Cut(stdout.String(), begun)
	return output, err
}

// A sighting is what the container has.
type sighting struct {
	empty  bool
	mark   string
	states map[string]state
}

var errGarbled = errors.New("the container's account of its files cannot be read")

func (s *Syncer) probe(ctx context.Context, l *ledger, paths []string) (sighting, error) {
	seen := sighting{states: map[string]state{}}
	batches := slices.Collect(slices.Chunk(paths, batchPaths))
	if len(batches) == 0 {
		batches = [][]string{nil}
	}
	for _, batch := range batches {
		output, err := s.run(ctx, probeScript, map[string]string{"mark": l.markPath()}, batch)
		fields := strings.Split(output, "\x00")
		if err != nil || len(fields) < 3+len(batch) {
			return seen, cmp.Or(err, errGarbled)
		}
		seen.empty = fields[0] == "empty"
		seen.mark = fields[1]
		hashes := fields[2+len(batch):]
		for i, path := range batch {
			found := state(fields[2+i])
			if found.isFile() {
				hash, _, _ := strings.Cut(hashes[0], " ")
				if !isHash(hash) || len(hashes) == 1 {
					return seen, errGarbled
				}
				found = found[:1] + state(hash)
				hashes = hashes[1:]
			}
			seen.states[path] = found
		}
	}
	return seen, nil
}

// put unpacks what add writes into the workspace, with the ledger's newest mark.
func (s *Syncer) put(ctx context.Context, l *ledger, options client.UnpackOptions, add func(*archive.Writer) error) error {
	var progress Progress
	if s.Progress != nil {
		progress = s.Progress(options.Bytes)
	}
	if progress != nil {
		defer progress.Close()
	}
	uploader := Uploader{Berthd: s.Berthd, MaxBytes: s.MaxUploadBytes}
	return uploader.Send(ctx, client.File{Path: s.Workdir, User: "agent"}, options, func(output io.Writer) error {
		writer := archive.NewWriter(output)
		if progress != nil {
			writer.OnFile = progress.Add
		}
		if err := add(writer); err != nil {
			return err
		}
		return cmp.Or(l.addMark(writer), writer.Close())
	})
}

// markPath is in a directory that no diff shows, and that is saved with the workspace.
func (l *ledger) markPath() string {
	if l.Repository {
		return ".git/berth-sync"
	}
	return ".berth-sync/mark"
}

func (l *ledger) addMark(writer *archive.Writer) error {
	if len(l.Marks) == 0 {
		return nil
	}
	err := writer.AddContent(l.markPath(), 0o644, []byte(l.Marks[len(l.Marks)-1]))
	if err == nil && !l.Repository {
		err = writer.AddContent(".berth-sync/.gitignore", 0o644, []byte("*\n"))
	}
	return err
}

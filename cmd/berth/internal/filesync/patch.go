package filesync

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/internal/archive"
)

// Offer copies one of berthd's patches, less what syncs have brought into the container, and
// notes what the checkout will have in common with the container once that is applied.
func (s *Syncer) Offer(ctx context.Context, patch io.Reader, output io.Writer) error {
	l, err := s.load()
	if err != nil {
		return err
	}
	paths, err := copyPatch(patch, output, func(name string) bool { return !l.Files[name].Given })
	if err != nil {
		return err
	}
	for name, e := range l.Files {
		if e.Given {
			paths = append(paths, name)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	slices.Sort(paths)
	seen, err := s.probe(ctx, l, slices.Compact(paths))
	if err != nil {
		return err
	}
	var rewritten []string
	l.Offered = map[string]state{}
	for name, now := range seen.states {
		if e := l.Files[name]; e.Given && now == unknown {
			return fmt.Errorf("%s cannot be read in the container", name)
		} else if e.Given && now != e.State {
			rewritten = append(rewritten, name)
			l.Offered[name] = now
		} else if !e.Given {
			l.Offered[name] = now
		}
	}
	if err := s.diff(ctx, l, rewritten, output); err != nil {
		return err
	}
	if s.Marked && slices.Contains(l.Marks, seen.mark) { // so that going back to a save from before this work is noticed
		l.Marks = append(l.Marks, rand.Text())
		if err := cmp.Or(
			s.save(l),
			s.put(ctx, l, client.UnpackOptions{Merge: true}, func(*archive.Writer) error { return nil }),
		); err != nil {
			return err
		}
		l.Marks = l.Marks[len(l.Marks)-1:]
	}
	return s.save(l)
}

// Applied notes that the patch of the last Offer is in the checkout.
func (s *Syncer) Applied() error {
	l, err := s.load()
	if err != nil {
		return err
	}
	for name, now := range l.Offered {
		l.Files[name] = entry{State: now, Given: l.Files[name].Given}
	}
	l.Offered = nil
	return s.save(l)
}

// copyPatch copies the parts of a patch whose paths are wanted, and returns those paths.
func copyPatch(patch io.Reader, output io.Writer, wanted func(name string) bool) (paths []string, err error) {
	// A header, with two paths in which every byte is escaped, fits the buffer.
	reader := bufio.NewReaderSize(patch, 64<<10)
	writer := bufio.NewWriter(output)
	for copying, lineStart := true, true; ; {
		piece, err := reader.ReadSlice('\n')
		if names, isHeader := bytes.CutPrefix(piece, []byte("diff --git ")); isHeader && lineStart {
			name := pathInHeader(strings.TrimSuffix(string(names), "\n"))
			if !filepath.IsLocal(name) {
				return nil, fmt.Errorf("the patch names %q, which is not in the project", name)
			}
			copying = wanted(name)
			if copying {
				paths = append(paths, name)
			}
		}
		if copying {
			_, _ = writer.Write(piece) // Flush reports it
		}
		lineStart = err == nil
		if errors.Is(err, io.EOF) {
			return paths, writer.Flush()
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
	}
}

// pathInHeader reads "a/PATH b/PATH". The two are the same, since berthd reports no renames.
func pathInHeader(names string) string {
	name := names[:len(names)/2]
	if quoted, isQuoted := strings.CutPrefix(name, `"`); isQuoted {
		var plain []byte
		for rest := strings.TrimSuffix(quoted, `"`); rest != ""; {
			if escaped, _, after, err := strconv.UnquoteChar(rest, '"'); rest[0] == '\\' && err == nil {
				plain = append(plain, byte(escaped))
				rest = after
			} else {
				plain = append(plain, rest[0])
				rest = rest[1:]
			}
		}
		name = string(plain)
	}
	return strings.TrimPrefix(name, "a/")
}

// diff writes a patch from the ledger's state of the paths to their offered one.
func (s *Syncer) diff(ctx context.Context, l *ledger, paths []string, output io.Writer) error {
	if len(paths) == 0 {
		return nil
	}
	before := map[string]state{}
	for _, name := range paths {
		before[name] = l.Files[name].State
		if l.Offered[name].isFile() {
			content, err := s.Berthd.Download(ctx, client.File{Path: path.Join(s.Workdir, name), User: "agent"})
			if err == nil {
				err = s.keep(name, l.Offered[name], content)
			}
			if err != nil {
				return err
			}
		}
	}
	scratch, err := os.MkdirTemp("", "berth-diff-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := s.Project.InitScratch(ctx, scratch, "--bare"); err != nil {
		return err
	}
	stream, streaming := io.Pipe()
	defer stream.Close()
	go func() {
		streaming.CloseWithError(
			cmp.Or(s.writeCommit(streaming, "before", paths, before), s.writeCommit(streaming, "after", paths, l.Offered)),
		)
	}()
	if err := checkout.ScratchGit(
		ctx,
		scratch,
		stream,
		nil,
		"--git-dir=.",
		"-c",
		"core.ignoreCase=false",
		"fast-import",
		"--quiet",
	); err != nil {
		return err
	}
	return checkout.ScratchGit(
		ctx,
		scratch,
		nil,
		output,
		"--git-dir=.",
		"-c",
		"core.quotePath=false",
		"diff-tree",
		"-r",
		"--patch",
		"--binary",
		"--full-index",
		"before",
		"after",
	)
}

// writeCommit writes the files as a branch, in the format of git fast-import.
func (s *Syncer) writeCommit(stream io.Writer, branch string, paths []string, states map[string]state) error {
	fmt.Fprintf(stream, "commit refs/heads/%s\ncommitter berth <berth@localhost> 0 +0000\ndata 0\n", branch)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, name := range paths {
		switch version := states[name]; {
		case version == absent:
		case !version.isFile():
			fmt.Fprintf(stream, "M 120000 inline \"%s\"\ndata %d\n%s\n", escape.Replace(name), len(version.detail()), version.detail())
		default:
			blob, err := os.Open(s.blobPath(version))
			if err != nil {
				return err
			}
			info, err := blob.Stat()
			if err == nil {
				mode := map[byte]string{plain: "644", executable: "755"}[version[0]]
				fmt.Fprintf(stream, "M 100%s inline \"%s\"\ndata %d\n", mode, escape.Replace(name), info.Size())
				_, err = io.Copy(stream, blob)
			}
			if err := errors.Join(err, blob.Close()); err != nil {
				return err
			}
		}
	}
	return nil
}

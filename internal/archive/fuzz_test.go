package archive_test

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/berth-run/berth/internal/archive"
	"github.com/berth-run/berth/internal/test/rig"
)

// pack makes an archive from lines "TYPE NAME [LINK]", where TYPE is tar's own character.
func pack(listing string) []byte {
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	entries := tar.NewWriter(zipped)
	for line := range strings.Lines(listing) {
		if words := append(strings.Fields(line), ""); len(words) > 2 {
			header := &tar.Header{Typeflag: words[0][0], Name: words[1], Linkname: words[2], Mode: 0o4751}
			if header.Typeflag == tar.TypeReg {
				header.Size = 3
			}
			if entries.WriteHeader(header) == nil && header.Size > 0 {
				_, _ = entries.Write([]byte("new"))
			}
		}
	}
	_ = entries.Close()
	_ = zipped.Close()
	return packed.Bytes()
}

// describe lists all that can be seen of the files in dir, but for those in skip.
func describe(t *testing.T, dir, skip string) string {
	var text strings.Builder
	rig.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if path == skip {
			return cmp.Or(err, fs.SkipDir)
		}
		if err != nil {
			return err
		}
		fmt.Fprintln(&text, path, info.Mode())
		if info.Mode().IsRegular() {
			content, _ := os.ReadFile(path)
			fmt.Fprintln(&text, string(content), info.Sys().(*syscall.Stat_t).Nlink, info.ModTime().Unix() == 0)
		}
		return nil
	}))
	return text.String()
}

// FuzzInstall checks that no names and links let an archive touch what is outside its target, that a
// refused one changes nothing, and that an accepted one makes no set-uid file or device.
func FuzzInstall(f *testing.F) {
	for _, listing := range []string{
		"5 dir\n0 dir/new\n2 link dir\n0 link/other\n1 hard dir/new\n0 file",
		"2 up ..\n0 up/outside/file", "2 abs OUTSIDE\n5 abs\n0 abs/file", "1 hard ../outside/file\n0 hard", "0 out/file\n5 ./\n0 a/../../outside/file",
		"5 d\n2 d OUTSIDE", "2 s OUTSIDE/file\n1 h s\n0 h\n6 pipe", "5 file\n0 dir",
	} {
		f.Add(listing, true, uint8(0))
		f.Add(listing, false, uint8(0))
	}
	f.Add("0 file", false, uint8(4))
	top := f.TempDir()
	// However many times a name climbs, it stays in the test's own directory.
	dir := filepath.Join(top, strings.Repeat("d/", 8))
	target := filepath.Join(dir, "target")
	outside := filepath.Join(dir, "outside")
	f.Fuzz(func(t *testing.T, listing string, merge bool, cut uint8) {
		if strings.Count(listing, "..") > 4 || len(listing) > 2000 || namesAbsolutePath(listing) {
			return
		}
		rig.Check(t, errors.Join(archive.RemoveAll(target), archive.RemoveAll(outside)))
		for _, name := range []string{"target/file", "target/dir/file", "outside/file"} {
			rig.WriteFile(t, dir, name, "old")
		}
		rig.Check(t, os.Symlink(outside, filepath.Join(target, "out")))
		around := describe(t, top, target)
		inside := describe(t, target, "")
		packed := pack(strings.ReplaceAll(listing, "OUTSIDE", outside))
		mode := archive.Replace
		if merge {
			mode = archive.Merge
		}
		err := archive.Install(bytes.NewReader(packed[:max(0, len(packed)-int(cut))]), target, mode)
		if now := describe(t, top, target); now != around {
			t.Fatalf("outside the target there is now\n%s", now)
		}
		switch now := describe(t, target, ""); {
		case err == nil && cut > 0:
			t.Fatal("an archive that was cut short was accepted")
		case err != nil && (now != inside || !errors.Is(err, archive.ErrInvalid) && !errors.Is(err, archive.ErrConflict)):
			t.Fatalf("after %v, the target holds\n%s", err, now)
		}
		rig.Check(t, filepath.Walk(target, func(path string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode()&^(fs.ModePerm|fs.ModeDir|fs.ModeSymlink) != 0 {
				t.Errorf("%s has the mode %s", path, info.Mode())
			}
			return err
		}))
	})
}

// namesAbsolutePath keeps the fuzzer from aiming at this machine's files. OUTSIDE is its absolute path.
func namesAbsolutePath(listing string) bool {
	return strings.Contains(" "+strings.Join(strings.Fields(listing), " "), " /")
}

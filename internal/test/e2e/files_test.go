package e2e_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/internal/test/rig"
)

const awkward = `a "b" 'c' 한글 $(d)&e=+%20`

func at(route, path string) string { return route + "?path=" + url.QueryEscape(path) }

func TestUploadDownloadAndList(t *testing.T) {
	b := withStandIn(t)
	dir := rig.Dir(t)
	path := filepath.Join(dir, "new", awkward)
	_, answer := b.Do("POST", at("/v1/files", path)+"&mode=750", []byte("old"))
	contains(t, "the answer", answer, `"ok":true`)
	rig.Check(t, b.Client.Upload(t.Context(), client.File{Path: path}, 0, strings.NewReader("\xff\x00new")))
	_, content := b.Do("GET", at("/v1/files", path), nil)
	equal(t, "the content", content, "\xff\x00new")
	rig.Sh(t, dir, "ln -s nowhere new/link; mkfifo new/pipe; touch empty; mkdir many; cd many; seq 10001 | xargs touch")
	listing, err := b.Client.List(t.Context(), client.File{Path: dir + "/new"}, "")
	rig.Check(t, err)
	var entries []string
	for _, e := range listing.Entries {
		entries = append(entries, fmt.Sprint(e.Name, ":", e.Type, ":", e.Mode, ":", e.Size, e.Target))
	}
	equal(t, "the entries", strings.Join(entries, " "), awkward+":file:0750:5 link:symlink:0777:7nowhere pipe:other:0644:0")
	first, _ := b.Client.List(t.Context(), client.File{Path: dir + "/many"}, "")
	second, _ := b.Client.List(t.Context(), client.File{Path: dir + "/many"}, first.Next)
	equal(t, "the pages", fmt.Sprint(len(first.Entries), len(second.Entries), second.Next), "10000 1")
	status, content := b.Do("GET", at("/v1/files", dir+"/empty"), nil)
	equal(t, "an empty file", fmt.Sprint(status, content), "200")

	expectRefusal(t, b, "POST", at("/v1/files", "relative"), []byte("x"), 400, "invalid_request", "absolute")
	expectRefusal(t, b, "POST", at("/v1/files", dir), []byte("x"), 409, "wrong_kind_of_file", "directory")
	expectRefusal(t, b, "POST", at("/v1/files", dir+"/empty/below"), []byte("x"), 409, "wrong_kind_of_file", "directory")
	expectRefusal(t, b, "GET", at("/v1/files", dir+"/new/pipe"), nil, 409, "wrong_kind_of_file", "regular")
	expectRefusal(t, b, "GET", at("/v1/files", dir+"/absent"), nil, 404, "not_found", "absent")
	expectRefusal(t, b, "GET", at("/v1/archive", dir+"/absent"), nil, 404, "not_found", "absent")
}

func TestACutOffUploadLeavesTheOldFile(t *testing.T) {
	b := withStandIn(t)
	dir := rig.Dir(t)
	path := rig.WriteFile(t, dir, "file", "old")
	half := strings.Repeat("x", 1<<16)
	for _, framing := range []string{"Content-Length: 200000\r\n\r\n" + half, "Transfer-Encoding: chunked\r\n\r\n10000\r\n" + half + "\r\n", "Transfer-Encoding: chunked\r\n\r\n20000\r\n" + half} {
		conn := dial(t, b)
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: b\r\nAuthorization: Bearer %s\r\n%s", at("/v1/files", path), rig.Token, framing)
		rig.Check(t, conn.(*net.TCPConn).CloseWrite())
		answer, _ := io.ReadAll(conn)
		contains(t, "the answer", string(answer), "body_incomplete")
		equal(t, "the directory", rig.Sh(t, dir, "ls -A; cat file"), "file\nold")
	}
}

func TestALongUploadArrivesExactly(t *testing.T) {
	b := measured(t)
	file := client.File{Path: filepath.Join(rig.Dir(t), "big")}
	sent := sha256.New()
	stored := sha256.New()
	block := make([]byte, 1<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(block)
	var blocks []io.Reader
	for range rig.Size(128, 1024) {
		blocks = append(blocks, bytes.NewReader(block))
	}
	rig.Check(t, b.Client.Upload(t.Context(), file, 0, io.TeeReader(io.MultiReader(blocks...), sent)))
	content, err := b.Client.Download(t.Context(), file)
	rig.Check(t, err)
	defer content.Close()
	_, err = io.Copy(stored, content)
	rig.Check(t, err)
	if peak := b.PeakMiB(); peak >= 32 || !bytes.Equal(sent.Sum(nil), stored.Sum(nil)) {
		t.Errorf("the hashes are %x and %x, and memory peaked at %.0f MiB", sent.Sum(nil), stored.Sum(nil), peak)
	}
}

// describeTree prints all that an archive should keep.
const describeTree = `find . -mindepth 1 ! -type l -printf '%p %y %m %Ts\n' -o -printf '%p -> %l\n' | sort; find . -type f | sort | xargs -d '\n' cat`

func TestArchivesKeepModesTimesAndLinks(t *testing.T) {
	b := withStandIn(t)
	source := rig.Dir(t)
	parent := rig.Dir(t)
	packed := []byte(rig.Sh(t, source, `mkdir -p sub/empty locked; echo one > "$0"; echo two > sub/run; chmod 751 sub/run; ln sub/run hard; echo three > locked/f
		ln -s /etc/passwd absolute; ln -s ../run sub/empty/../relative; touch -d 2020-01-01 sub/run sub; chmod 555 locked; tar czf - .`, awkward))
	want := rig.Sh(t, source, describeTree)
	target := filepath.Join(parent, awkward)
	rig.WriteFile(t, target, "stale", "x")
	rig.Check(t, b.Client.Unpack(t.Context(), client.File{Path: target}, bytes.NewReader(packed), client.UnpackOptions{}))
	equal(t, "the replaced tree", rig.Sh(t, target, describeTree), want)
	equal(t, "its parent", rig.Sh(t, parent, "ls -A"), awkward+"\n")

	_, repacked := b.Do("GET", at("/v1/archive", target), nil)
	out := rig.Dir(t)
	equal(t, "the tree after a round trip", rig.Sh(t, out, `tar xpzf "$0"; `+describeTree, rig.WriteFile(t, rig.Dir(t), "a.tgz", repacked)), want)

	merged := rig.Dir(t)
	rig.Sh(t, merged, "mkdir sub; echo mine > sub/mine; echo old > sub/run")
	rig.Check(t, b.Client.Unpack(t.Context(), client.File{Path: merged}, bytes.NewReader(packed), client.UnpackOptions{Merge: true}))
	equal(t, "the merged files", rig.Sh(t, merged, "cat sub/mine sub/run locked/f; rm hard; mkdir hard"), "mine\ntwo\nthree\n")
	expectRefusal(t, b, "POST", at("/v1/archive", merged)+"&merge=true", packed, 409, "wrong_kind_of_file", "hard")
	expectRefusal(t, b, "POST", at("/v1/archive", b.Dir), packed, 400, "invalid_request", "state directory")
	rig.Sh(t, "/", `chmod -R u+w "$0" "$@"`, source, parent, out, merged)
}

func archiveOf(t *testing.T, headers ...tar.Header) []byte {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	entries := tar.NewWriter(compressed)
	for _, header := range headers {
		header.Mode = 0o644
		rig.Check(t, entries.WriteHeader(&header))
		_, err := entries.Write(make([]byte, header.Size))
		rig.Check(t, err)
	}
	_ = entries.Close()
	_ = compressed.Close()
	return packed.Bytes()
}

func TestABadArchiveChangesNothing(t *testing.T) {
	b := withStandIn(t)
	parent := rig.Dir(t)
	outside := rig.Dir(t)
	rig.WriteFile(t, parent, "work/precious", "kept")
	rig.WriteFile(t, outside, "victim", "safe")
	file := tar.Header{Name: "precious", Size: 100_000}
	good := archiveOf(t, file, tar.Header{Name: "other", Size: 100_000})
	flipped := bytes.Clone(good)
	flipped[len(flipped)-6] ^= 1
	for name, packed := range map[string][]byte{
		"empty": nil, "text": []byte("not an archive"), "cut in the middle": good[:len(good)/2], "cut at the end": good[:len(good)-4], "wrong checksum": flipped,
		"parent":   archiveOf(t, file, tar.Header{Name: "../escaped"}),
		"absolute": archiveOf(t, file, tar.Header{Name: outside + "/escaped"}),
		"symlink":  archiveOf(t, tar.Header{Typeflag: tar.TypeSymlink, Name: "out", Linkname: outside}, tar.Header{Name: "out/escaped"}),
		"hardlink": archiveOf(t, tar.Header{Typeflag: tar.TypeLink, Name: "link", Linkname: outside + "/victim"}),
		"device":   archiveOf(t, tar.Header{Typeflag: tar.TypeChar, Name: "null"}),
	} {
		for _, route := range []string{at("/v1/archive", parent+"/work"), at("/v1/archive", parent+"/work") + "&merge=true", at("/v1/archive", parent+"/new")} {
			expectRefusal(t, b, "POST", route, packed, 400, "invalid_archive", "cannot be used")
			equal(t, name, rig.Sh(t, parent, `find . | sort; cat work/precious; ls "$0"`, outside), ".\n./work\n./work/precious\nkeptvictim\n")
		}
	}
	// A file replaces an earlier link of its name, and is not written through it.
	b.Do("POST", at("/v1/archive", parent+"/new"), archiveOf(t, tar.Header{Typeflag: tar.TypeSymlink, Name: "a", Linkname: outside + "/victim"}, tar.Header{Name: "a", Size: 1}))
	equal(t, "the victim", rig.Sh(t, outside, "cat victim"), "safe")
}

func TestAFullDiskIsRefusedAndAMountPointIsReplacedInPlace(t *testing.T) {
	rig.NeedRoot(t)
	b := withStandIn(t)
	disk := rig.SmallDisk(t, 1<<20)
	rig.Sh(t, disk, "echo kept > precious; mkdir -p a/b")
	expectRefusal(t, b, "POST", at("/v1/files", disk+"/precious"), make([]byte, 2<<20), 507, "disk_full", "has room for")
	expectRefusal(t, b, "POST", at("/v1/archive", disk), archiveOf(t, tar.Header{Name: "bomb", Size: 50 << 20}), 507, "disk_full", "has room for")
	err := b.Client.Upload(t.Context(), client.File{Path: disk + "/precious"}, 0, io.MultiReader(bytes.NewReader(make([]byte, 2<<20))))
	contains(t, "a chunked upload's error", fmt.Sprint(err), "disk_full")
	equal(t, "the disk", rig.Sh(t, disk, "ls -A; cat precious"), "a\nprecious\nkept\n")
	b.Do("POST", at("/v1/archive", disk), archiveOf(t, tar.Header{Name: "a/c"}, tar.Header{Name: "precious/d"}))
	equal(t, "the replaced disk", rig.Sh(t, disk, "echo $(find . | sort)"), ". ./a ./a/c ./precious ./precious/d\n")
}

func TestAWarmAgentFollowsAReplacedWorkspace(t *testing.T) {
	b := withStandIn(t, vars{"BERTH_AGENT_USER": currentUID()})
	dir := description(t, b.Run(does(describe))).Dir
	b.Do("POST", at("/v1/archive", dir), archiveOf(t, tar.Header{Name: "synced"}))
	equal(t, "what the agent sees", b.Run(does(shell("ls"))).Text(), "synced\n")
	if _, err := os.Stat(filepath.Join(dir, "synced")); err != nil {
		t.Error(err)
	}
}

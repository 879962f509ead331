package checkout_test

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/internal/archive"
	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
)

func TestMain(m *testing.M) {
	rig.Isolated(rig.Needs{Programs: []string{"./cmd/berthd"}}, m.Run)
}

// repository begins a project. Its function commit commits everything.
const repository = `commit() { git add -A; git commit -qm commit; }; git init -qb main; echo a > a; commit; `

func pack(t *testing.T, dir string) (checkout.Checkout, *bytes.Buffer) {
	t.Helper()
	found, err := checkout.Find(t.Context(), dir)
	rig.Check(t, err)
	copied, err := found.Copy(t.Context())
	rig.Check(t, err)
	defer copied.Close()
	var packed bytes.Buffer
	writer := archive.NewWriter(&packed)
	rig.Check(t, copied.AddTo(writer))
	rig.Check(t, writer.Close())
	return found, &packed
}

// roundTrip makes a project, lets an agent run a script in a copy of it, and applies the patch.
// The project must then be as if the script had run in it. It returns what the script printed.
func roundTrip(t *testing.T, project, script string) string {
	t.Helper()
	t.Parallel()
	dir := rig.Dir(t)
	twin := rig.Dir(t)
	rig.Sh(t, dir, project)
	rig.Sh(t, twin, `cp -a "$0/." .; `+script, dir)
	found, packed := pack(t, dir)

	b := rig.StartBerthd(t, map[string]string{"PATH": rig.StandInAgent()})
	request := rig.Request("thread", standin.Script(standin.Step{Do: standin.OpenTool}, standin.Step{Do: standin.Shell, Text: script}, standin.Step{Do: standin.CloseTool}))
	request.Workdir = filepath.Join(b.Dir, "workspaces/project")
	rig.Check(t, b.Client.Unpack(t.Context(), client.File{Path: request.Workdir, User: "agent"}, packed, client.UnpackOptions{}))
	printed := b.Run(request).Succeeded().Text()
	patch, err := b.Client.Patch(t.Context(), request.RunID, "")
	rig.Check(t, err)
	defer patch.Close()
	content, err := io.ReadAll(patch)
	rig.Check(t, err)
	if len(content) > 0 {
		rig.Check(t, found.Apply(t.Context(), rig.WriteFile(t, rig.Dir(t), "patch", string(content))))
	}
	rig.Sh(t, dir, `diff -r --no-dereference -x .git . "$0"`, twin)
	return printed
}

func TestChangesComeBackFromEachKindOfProject(t *testing.T) {
	for name, c := range map[string]struct{ project, script string }{
		"no commit":                       {`git init -q; echo a > a; git add a`, `echo b >> a; echo c > c`},
		"autocrlf":                        {repository + `git config core.autocrlf true; rm a; git checkout -q a`, `printf 'b\r\n' >> a`},
		"eol attribute":                   {repository + `echo '* text eol=crlf' > .gitattributes; commit; rm a; git checkout -q a`, `printf 'b\r\n' >> a`},
		"odd names":                       {repository + `echo a > "$(printf 'new\nline\377')"; echo a > ./-x; echo a > ':(top)*'; commit`, `for f in ./*; do echo b >> "$f"; done`},
		"changed kinds":                   {repository + `mkdir d; echo f > d/f; ln -s a l; commit`, `rm -r a d l; mkdir a; echo x > a/x; ln -s a d; echo l > l`},
		"submodule":                       {repository + `git init -q s; (cd s; echo s > s; commit); git submodule -q add ./s s; commit; git submodule -q absorbgitdirs`, `echo b >> s/s; echo n > s/n`},
		"ignored, and added by the agent": {repository + `echo '*.log' > .gitignore`, `echo x > x.log; git add -f x.log`},
		"ignored, and staged by the user": {repository + `echo '*.log' > .gitignore; echo x | tee x.log y.log; git add -f x.log; commit; git add -f y.log`, `echo b | tee -a x.log y.log`},
		"a link in place of a directory":  {repository + `mkdir -p d/e; echo f > d/e/f; commit; mv d moved; ln -s "$PWD/moved" d`, `echo b >> a`},
		"attributes with no repository":   {`echo '*.bat text eol=crlf' > .gitattributes; printf 'a\r\n' > a.bat`, `printf 'b\r\n' >> a.bat`},
		"filter":                          {repository + `for way in clean smudge; do git config filter.x.$way 'tr a-z n-za-m'; done; git config filter.x.required true; echo 'b filter=x' > .gitattributes; echo b > b; commit`, `echo c >> b`},
	} {
		t.Run(name, func(t *testing.T) { roundTrip(t, c.project, c.script) })
	}
}

const addsALine = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1,2 @@\n a\n+b\n"

func TestApplyingByHandInADirectoryThatARepositoryIgnores(t *testing.T) {
	dir := rig.Dir(t)
	rig.Sh(t, dir, repository+`echo ignored > .gitignore; mkdir ignored; cp a ignored`)
	found, err := checkout.Find(t.Context(), dir+"/ignored")
	rig.Check(t, err)
	rig.Sh(t, "/", `git "$@" apply "$0"`, append([]string{rig.WriteFile(t, rig.Dir(t), "patch", addsALine)}, found.ApplyOptions()...)...)
	rig.Expect(t, rig.Sh(t, dir, "cat ignored/a"), "^a\nb\n$")
}

func TestTheUsersSettingsDoNotShapeTheCopyOrThePatch(t *testing.T) {
	home := rig.Dir(t)
	dir := rig.Dir(t)
	// Git once wrote directories with this mode, and the trees are still about.
	rig.Sh(t, dir, repository+`mkdir d; cp a d; commit; echo ignored > .gitignore; mkdir ignored; cp a ignored
		tree=$(git cat-file tree HEAD^{tree} | LC_ALL=C sed 's/40000 d/040000 d/' | git hash-object -w -t tree --literally --stdin)
		git update-ref HEAD $(git commit-tree -m padded $tree)`)
	rig.Sh(t, home, `mkdir hooks; printf '#!/bin/sh\ntouch "$HOME/hooked"' > hooks/post-index-change; chmod +x hooks/*; touch legacy
		for setting in "core.hooksPath $PWD/hooks" "core.autocrlf true" "init.defaultRefFormat reftable" "init.defaultSubmodulePathConfig true" \
			"transfer.fsckObjects true" "fetch.fsck.zeroPaddedFilemode error"; do git config --file .gitconfig $setting; done`)
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG", home+"/legacy")

	_, packed := pack(t, dir)
	rig.Expect(t, rig.Sh(t, rig.Dir(t), `tar -xzof "$0"; git log --format=%s; git config --local --get-regexp ^extensions || ls "$1"; cat "$1/legacy"`,
		rig.WriteFile(t, rig.Dir(t), "copy.tgz", packed.String()), home), "^padded\nhooks\nlegacy\n$")

	found, err := checkout.Find(t.Context(), dir+"/ignored")
	rig.Check(t, err)
	rig.Check(t, found.Apply(t.Context(), rig.WriteFile(t, rig.Dir(t), "patch", addsALine)))
	rig.Expect(t, rig.Sh(t, dir, "cat ignored/a"), "^a\nb\n$")
}

func TestAnOldGitIsTold(t *testing.T) {
	for version, usable := range map[string]bool{"2.30.2": false, "2.9.5": false, "2.32.0": true, "2.39.5 (Apple Git-154)": true, "3.0.0": true, "": false} {
		if err := checkout.CheckGit("a profile's greeting\ngit version " + version + "\n"); (err == nil) != usable {
			t.Errorf("%s: %v", version, err)
		}
	}
}

func TestAnUnescapedPasswordStaysBehind(t *testing.T) {
	origin := roundTrip(t, repository+`git remote add origin 'https://me:p^ss%w@rd@example.com/a@b.git'`, "git remote get-url origin")
	rig.Expect(t, origin, `^https://example.com/a@b.git\n$`)
}

func TestASparsePartialCloneIsCopiedOrSaysWhatToDo(t *testing.T) {
	dir := rig.Dir(t)
	rig.Sh(t, dir, repository+`mkdir d; echo f > d/f; commit; git config uploadpack.allowFilter true; git clone -q --filter=blob:none --sparse "file://$PWD" clone`)
	found, err := checkout.Find(t.Context(), dir+"/clone")
	rig.Check(t, err)
	copied, err := found.Copy(t.Context())
	if err != nil { // older releases of git download without leave
		rig.Expect(t, err.Error(), "set GIT_NO_LAZY_FETCH=0")
		t.Setenv("GIT_NO_LAZY_FETCH", "0")
		copied, err = found.Copy(t.Context())
	}
	rig.Check(t, err)
	copied.Close()
}

func TestTheHomeDirectoryIsNotCopiedByAccident(t *testing.T) {
	home := rig.Dir(t)
	t.Setenv("HOME", home)
	found, err := checkout.Find(t.Context(), home)
	rig.Check(t, err)
	_, err = found.Copy(t.Context())
	rig.Expect(t, fmt.Sprint(err), "your home directory")

	rig.Sh(t, home, repository+"mkdir project")
	if found, err = checkout.Find(t.Context(), home+"/project"); err != nil || found.Top != home+"/project" {
		t.Errorf("got %+v and %v", found, err)
	}
}

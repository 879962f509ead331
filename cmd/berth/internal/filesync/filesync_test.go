package filesync_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/filesync"
	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
)

func TestMain(m *testing.M) {
	rig.Isolated(rig.Needs{Programs: []string{"./cmd/berthd"}}, m.Run)
}

const repository = `git init -qb main; echo '*.log' > .gitignore; seq 20 > a; echo b > b; mkdir d; echo e > d/e; git add -A; git commit -qm first; `

// A pair is a checkout and its copy under a real berthd.
type pair struct {
	*filesync.Syncer
	t                *testing.T
	berthd           *rig.Berthd
	lastRun, applied string
}

func newPair(t *testing.T, project string) *pair {
	t.Parallel()
	dir := rig.Dir(t)
	rig.Sh(t, dir, project)
	found, err := checkout.Find(t.Context(), dir)
	rig.Check(t, err)
	b := rig.StartBerthd(t, map[string]string{"PATH": rig.StandInAgent()})
	p := &pair{t: t, berthd: b, Syncer: &filesync.Syncer{
		Project: found, Berthd: b.Client, Workdir: filepath.Join(b.Dir, "workspaces/project"), Dir: rig.Dir(t), Marked: true,
	}}
	_, err = p.Fill(t.Context(), false)
	rig.Check(t, err)
	return p
}

func (p *pair) user(script string) string { return rig.Sh(p.t, p.Project.Top, script) }

func (p *pair) command(script string) string {
	p.t.Helper()
	var output strings.Builder
	code, err := p.Berthd.Exec(p.t.Context(), wire.Exec{Command: script, Cwd: p.Workdir, User: "agent"}, &output, &output)
	rig.Check(p.t, err)
	if code != 0 {
		p.t.Fatalf("%s: %d: %s", script, code, &output)
	}
	return output.String()
}

func (p *pair) agent(script string) {
	request := rig.Request("thread", standin.Script(standin.Step{Do: standin.OpenTool}, standin.Step{Do: standin.Shell, Text: script}, standin.Step{Do: standin.CloseTool}))
	request.Workdir = p.Workdir
	p.lastRun = request.RunID
	p.berthd.Run(request).Succeeded()
}

func (p *pair) try(overwrite bool) (filesync.Result, error) {
	return p.Update(p.t.Context(), filesync.Options{AgentWorked: p.lastRun != "", Overwrite: overwrite})
}

func (p *pair) sync(files, removed int) {
	p.t.Helper()
	if result, err := p.try(false); err != nil || result.Files != files || result.Removed != removed {
		p.t.Fatalf("got %+v and %v, want %d sent and %d removed", result, err, files, removed)
	}
}

// apply takes the latest run's changes as berth run --apply does, and returns the patch.
func (p *pair) apply() string {
	p.t.Helper()
	whole, err := p.Berthd.Patch(p.t.Context(), p.lastRun, p.applied)
	rig.Check(p.t, err)
	defer whole.Close()
	var patch bytes.Buffer
	rig.Check(p.t, p.Offer(p.t.Context(), whole, &patch))
	if patch.Len() > 0 {
		rig.Check(p.t, p.Project.Apply(p.t.Context(), rig.WriteFile(p.t, rig.Dir(p.t), "patch", patch.String())))
		rig.Check(p.t, p.Applied())
		p.applied = p.lastRun
	}
	return patch.String()
}

const listing = `find . \( -name .git -o -name .berth-sync \) -prune -o -type l -printf '%p -> %l\n' -o -type f -perm -100 -printf '%p runs\n' , -type f -exec cksum {} + | LC_ALL=C sort`

func (p *pair) expectSame() {
	p.t.Helper()
	local := p.user(listing)
	if remote := p.command(listing); local != remote {
		p.t.Fatalf("the checkout has\n%s\nand the container\n%s", local, remote)
	}
}

func TestOnlyWhatChangedIsSent(t *testing.T) {
	for name, project := range map[string]string{"repository": repository, "directory": repository + "rm -rf .git"} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, project)
			p.sync(0, 0)
			p.user(`touch a; echo private > secret.log`)
			p.sync(0, 0)
			p.user(`rm secret.log; cp -p b was; echo c > b; touch -r was b; rm was; chmod +x a; rm -r d; ln -s b d; echo 1 > "$(printf -- '-한 "\\\n\377')"`)
			p.sync(4, 1)
			p.expectSame()
			p.command(`echo built > out.log; echo changed > a`)
			p.user(`rm d b; mkdir b; echo 2 > b/f; echo more >> a`)
			p.sync(2, 2)
			rig.Expect(t, p.command(`cat out.log; rm out.log`), "^built\n$")
			p.expectSame()
		})
	}
}

func TestCommitsFollowUnlessTheAgentHasItsOwn(t *testing.T) {
	p := newPair(t, repository)
	p.user(`git checkout -qb topic; echo new > c; git add c; git commit -qm second; echo dirty >> b`)
	p.sync(2, 0)
	rig.Expect(t, p.command(`git branch --show-current; git log --format=%s; git status --short; git fsck --no-dangling --no-progress`), "^topic\nsecond\n M b\n$")
	p.agent(`echo mine > m; git add m; git commit -qm agent`)
	p.user(`git commit -qam third`)
	p.sync(0, 0)
	rig.Expect(t, p.command(`git log -1 --format=%s`), "^agent\n$")
}

func TestAnAgentsWorkIsNeverReplaced(t *testing.T) {
	p := newPair(t, repository)
	p.agent(`echo agent >> a; echo agent >> b; rm d/e; echo agent > new`)
	before := p.command(listing)
	p.user(`echo user >> a; rm b; echo user >> d/e; echo user > new; echo harmless > other`)
	_, err := p.try(false)
	if conflict, _ := errors.AsType[filesync.Conflict](err); !slices.Equal(conflict, []string{"a", "b", "d/e", "new"}) || p.command(listing) != before {
		t.Fatalf("got %v, and the container has\n%s", err, p.command(listing))
	}
	_, err = p.try(true)
	rig.Check(t, err)
	p.expectSame()
	p.agent(`true`)
	rig.Expect(t, p.apply(), "^$")
}

func TestPatchesLeaveOutWhatWasSynced(t *testing.T) {
	p := newPair(t, repository)
	p.agent(`echo agent > unapplied`)
	p.user(`sed -i 1s/1/user/ a; echo debug >> b; echo gone > 'n"w 한'; printf '\0\1' > binary; rm d/e`)
	p.sync(4, 1)
	p.agent(`echo agent >> a; git checkout -q b; rm 'n"w 한'; printf '\2' >> binary; chmod +x binary`)
	if patch := p.apply(); strings.Contains(patch, "+user") || strings.Contains(patch, "d/e") {
		t.Errorf("the patch has the user's changes:\n%s", patch)
	}
	p.expectSame()
	// What has been applied is the user's to change, or to take back.
	p.user(`git checkout -q a; rm unapplied`)
	p.sync(1, 1)
	p.expectSame()
}

func TestABinaryPatchFitsARepositoryOfSHA256(t *testing.T) {
	p := newPair(t, "git init -q --object-format=sha256; "+strings.TrimPrefix(repository, "git init -qb main; "))
	p.agent(`true`)
	p.user(`printf '\0\1' > binary`)
	p.sync(1, 0)
	p.agent(`printf '\2' >> binary`)
	p.apply()
	p.expectSame()
}

func TestAContainerThatLostFilesIsNoticed(t *testing.T) {
	p := newPair(t, repository)
	saved := p.command(`dir=$(mktemp -d); cp -a . "$dir"; printf %s "$dir"`)
	p.user(`echo later >> a; echo later > c`)
	p.sync(2, 0)
	p.command(fmt.Sprintf(`find . -mindepth 1 -delete; cp -a %s/. .; rm -rf %[1]s`, saved))
	p.sync(2, 0)
	p.expectSame()
	p.command(`find . -mindepth 1 -delete`)
	p.sync(5, 0)
	p.expectSame()

	mark := p.command(`cat .git/berth-sync`)
	p.agent(`echo applied >> b`)
	p.apply()
	p.command(`git checkout -q b; printf ` + mark + ` > .git/berth-sync`)
	_, err := p.try(false)
	rig.Expect(t, fmt.Sprint(err), "woken with older files.*\n  b$")
}

// losingAnswers delivers each archive, and loses its answer.
type losingAnswers struct{}

func (losingAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil && request.URL.Path == "/v1/archive" {
		return nil, errors.Join(os.ErrDeadlineExceeded, response.Body.Close())
	}
	return response, err
}

func TestASyncWhoseAnswerWasLostIsTakenUp(t *testing.T) {
	p := newPair(t, repository)
	p.agent(`echo agent >> b`)
	p.user(`echo 1 >> a; echo 1 > c`)
	faulty := *p.berthd.Client
	faulty.HTTP = &http.Client{Transport: losingAnswers{}}
	p.Berthd = &faulty
	if _, err := p.try(false); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal(err)
	}
	p.Berthd = p.berthd.Client
	p.user(`git checkout -q a; echo 2 >> c`)
	p.sync(2, 0)
	p.apply()
	p.expectSame()
}

func TestTurnsInAnyOrderEndTheSame(t *testing.T) {
	p := newPair(t, repository)
	random := rand.New(rand.NewPCG(1, 2))
	edit := func(step int) string {
		file := []string{"a", "b", "d/e", "f g"}[random.IntN(4)]
		action := []string{`echo %d >> "$f"`, `echo %d > "$f"`, `rm -f "$f" # %d`, `echo %d >> "$f"; chmod +x "$f"`}[random.IntN(4)]
		return fmt.Sprintf("f='%s'; mkdir -p d; "+action+"\n", file, step)
	}
	for step := range 6 {
		p.user(edit(step) + edit(-step))
		_, err := p.try(false)
		rig.Check(t, err)
		p.agent(edit(100 + step))
		if random.IntN(2) == 0 {
			p.agent(edit(200 + step))
		}
		p.apply()
		p.expectSame()
	}
}

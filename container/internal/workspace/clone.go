package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
)

// longestSilence is how long a clone may make no progress. It has no other deadline.
const longestSilence = 2 * time.Minute

func (p *preparation) cloneSource(ctx context.Context) error {
	if p.spec.Source.Type != "git" {
		return nil
	}
	return p.cloneOnce(ctx, p.spec.Source, p.Dir)
}

// cloneOnce fills dir, unless an earlier run has. A clone that fails leaves dir empty.
func (p *preparation) cloneOnce(ctx context.Context, source harness.Source, dir string) error {
	address, inURL := harness.SplitCredentials(source.URL)
	source.URL = address
	source.Auth = cmp.Or(source.Auth, inURL)
	wanted := strings.TrimSpace(source.URL + " " + source.Ref)
	switch have, begun := p.state.Clones[dir]; {
	case isEmpty(dir):
	case have == wanted:
		return nil
	case begun && have == "": // berthd died in the middle of it
		p.empty(ctx, dir)
	case begun:
		return event.Failf(event.CloneFailed, "%s was cloned from %s; use another thread for %s", dir, have, wanted)
	default:
		return event.Failf(event.CloneFailed, "%s cannot be cloned into %s, which is not empty", source.URL, dir)
	}
	p.state.Clones[dir] = ""
	if err := p.state.save(); err != nil {
		return err
	}
	step := p.StartStep("clone " + wanted)
	if err := p.clone(ctx, source, dir); err != nil {
		p.empty(ctx, dir)
		delete(p.state.Clones, dir)
		return errors.Join(event.Failf(event.CloneFailed, "%s could not be cloned: %s", wanted, explainClone(err)), p.state.save())
	}
	step.Close()
	p.state.Clones[dir] = wanted
	if dir == p.Dir {
		p.state.Setup = ""
	}
	return p.state.save()
}

// forgetHalfClones leaves to the agent those that a crash cut short and this run did not ask for,
// so that no later clone removes its work with them.
func (p *preparation) forgetHalfClones() error {
	before := len(p.state.Clones)
	maps.DeleteFunc(p.state.Clones, func(_, have string) bool { return have == "" })
	if len(p.state.Clones) == before {
		return nil
	}
	return p.state.save()
}

// empty does what it can. If something is left, the next clone says that dir is not empty.
func (p *preparation) empty(ctx context.Context, dir string) {
	_ = command{job: p.Job}.run(context.WithoutCancel(ctx), nil, nil, "find", dir, "-mindepth", "1", "-delete")
}

func explainClone(err error) string {
	if strings.Contains(err.Error(), "terminal prompts disabled") {
		return "the server wants a password; send a token in auth"
	}
	return err.Error()
}

func (p *preparation) clone(ctx context.Context, source harness.Source, dir string) error {
	timeout := min(longestSilence, p.Stall)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	silence := time.AfterFunc(timeout, func() { stop(fmt.Errorf("the server sent nothing for %s", timeout)) })
	defer silence.Stop()
	git := command{job: p.Job, env: cloneEnv(source, p.Env), progress: func() { silence.Reset(timeout) }}
	for _, args := range cloneCommands(source, dir) {
		if err := git.run(ctx, nil, nil, "git", args...); err != nil {
			return err
		}
	}
	return nil
}

// cloneEnv rules out every prompt. A token goes in git's environment, and from there only to
// the URL's own origin, never to a file or an argument.
func cloneEnv(source harness.Source, agent map[string]string) map[string]string {
	env := map[string]string{
		"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS": "", "GIT_PROGRESS_DELAY": "0",
		"GIT_SSH_COMMAND": cmp.Or(agent["GIT_SSH_COMMAND"], "ssh -o BatchMode=yes"),
	}
	u, err := url.Parse(source.URL)
	if source.Auth.Token == "" || err != nil {
		return env
	}
	const helper = `!answer() { test "$1" = get && printf 'username=%s\npassword=%s\n' "$CLONE_USERNAME" "$CLONE_TOKEN"; }; answer`
	env["CLONE_USERNAME"] = cmp.Or(source.Auth.Username, "x-access-token")
	env["CLONE_TOKEN"] = strings.TrimSpace(source.Auth.Token)
	env["GIT_CONFIG_GLOBAL"] = os.DevNull // the agent can write that file, and name a hook or a helper in it
	env["GIT_CONFIG_COUNT"] = "2"
	env["GIT_CONFIG_KEY_0"] = "credential.helper"
	env["GIT_CONFIG_VALUE_0"] = ""
	env["GIT_CONFIG_KEY_1"] = "credential." + u.Scheme + "://" + u.Host + ".helper"
	env["GIT_CONFIG_VALUE_1"] = helper
	return env
}

func cloneCommands(source harness.Source, dir string) [][]string {
	options := []string{"--progress"}
	if commits, numeric := source.Depth.(float64); numeric || source.Depth == nil {
		options = append(options, "--depth="+strconv.Itoa(max(int(commits), 1)))
	}
	ref := strings.TrimPrefix(strings.TrimPrefix(source.Ref, "refs/heads/"), "refs/tags/")
	hexadecimal := len(ref) >= 7 && strings.Trim(strings.ToLower(ref), "0123456789abcdef") == ""
	switch {
	case hexadecimal && len(ref) == 40 || strings.HasPrefix(ref, "refs/"):
		return [][]string{
			{"init", "--quiet", "--", dir},
			{"-C", dir, "remote", "add", "--", "origin", source.URL},
			// Keeping the pack makes git report its progress by bytes, not only by objects.
			append(append([]string{"-C", dir, "fetch", "--keep"}, options...), "--", "origin", ref),
			{"-C", dir, "checkout", "--progress", "--detach", "FETCH_HEAD"},
		}
	case hexadecimal: // only the whole history can say what a short commit id means
		return [][]string{{"clone", "--progress", "--no-checkout", "--", source.URL, dir}, {"-C", dir, "checkout", "--progress", ref, "--"}}
	case ref != "":
		options = append(options, "--branch="+ref)
	}
	return [][]string{append(append([]string{"clone"}, options...), "--", source.URL, dir)}
}

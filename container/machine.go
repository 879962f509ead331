package container

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/container/workspace"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/proc"
)

// maxOperations bounds the commands, transfers, terminals and tunnels in progress.
const maxOperations = 1024

const tooManyOperations harness.RefusalCode = "too_many_operations"

// A machine is what the container routes act on.
type machine struct {
	runner     *harness.Runner
	workspaces *workspace.Manager
	self       proc.User
	// stopping ends at shutdown.
	stopping context.Context

	mu         sync.Mutex
	operations int
	tunnelled  sync.Map // connection id to a channel that holds it
}

var errShuttingDown = harness.Refuse(harness.ShuttingDown, "berthd is shutting down")

// begin admits an operation. The caller must call end.
func (m *machine) begin() (end func(), err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopping.Err() != nil {
		return nil, errShuttingDown
	}
	if m.operations >= maxOperations {
		return nil, harness.Refuse(
			tooManyOperations,
			"%d commands, transfers and terminals are in progress, which is the limit",
			maxOperations,
		)
	}
	m.operations++
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.operations--
	}, nil
}

// limited wraps a handler in begin and end.
func (m *machine) limited(handle func(*fasthttp.RequestCtx, []string) error) func(*fasthttp.RequestCtx, []string) error {
	return func(ctx *fasthttp.RequestCtx, params []string) error {
		end, err := m.begin()
		if err != nil {
			return err
		}
		defer end()
		return handle(ctx, params)
	}
}

// user returns who an operation acts as. Once there is a thread, the default is the agent's
// user, so that code which the agent wrote does not run beside berthd's secrets.
func (m *machine) user(name string) (proc.User, error) {
	agent := m.runner.AgentUser()
	if name == "agent" || name == "" && m.runner.HasThreads() {
		return agent, nil
	} else if name == "" {
		return m.self, nil
	}
	user, err := proc.LookupUser(name)
	if err != nil {
		return user, harness.Refuse(harness.InvalidRequest, "user: %v", err)
	}
	if user.UID == agent.UID {
		return agent, nil
	}
	user.Home = cmp.Or(user.Home, "/")
	return user, nil
}

// changing runs work, which may make files as user, and sees to it that the agent gets them.
func (m *machine) changing(user proc.User, work func() error) error {
	if user.UID != 0 || !m.runner.AgentUser().IsOther() {
		return work()
	}
	m.workspaces.NoteRootFiles()
	defer m.workspaces.NoteRootFiles()
	return work()
}

// allot gives user the first directory on the way to dir below BERTH_WORKDIR, if it does not
// exist yet. BERTH_WORKDIR itself may be closed to that user.
func (m *machine) allot(user proc.User, dir string) error {
	below, err := filepath.Rel(m.workspaces.Root, dir)
	if !filepath.IsLocal(below) {
		return err
	}
	if err := os.MkdirAll(m.workspaces.Root, 0o755); err != nil {
		return err
	}
	first, _, _ := strings.Cut(below, "/")
	return user.MakeDir(filepath.Join(m.workspaces.Root, first), 0o755)
}

func query(ctx *fasthttp.RequestCtx, name string) string { return string(ctx.QueryArgs().Peek(name)) }

func queryFlag(ctx *fasthttp.RequestCtx, name string) (bool, error) {
	set, err := strconv.ParseBool(cmp.Or(query(ctx, name), "false"))
	if err != nil {
		return false, harness.Refuse(harness.InvalidRequest, "%s: must be true or false", name)
	}
	return set, nil
}

// target returns the path and the user that a file route names.
func (m *machine) target(ctx *fasthttp.RequestCtx) (string, proc.User, error) {
	path, pathErr := workspace.Absolute("path", query(ctx, "path"))
	user, userErr := m.user(query(ctx, "user"))
	return path, user, cmp.Or(pathErr, userErr)
}

var errClientLeft = errors.New("the client left")

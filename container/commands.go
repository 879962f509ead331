package container

import (
	"cmp"
	"context"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/container/shell"
	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/container/workspace"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/httpx"
)

const (
	maxExecBytes = 16 << 20
	// maxFrameBytes bounds one paste into a terminal.
	maxFrameBytes = 1 << 20
)

// command checks a request and makes its directory.
func (m *machine) command(request wire.Exec) (c shell.Command, err error) {
	if strings.TrimSpace(request.Command) == "" || strings.ContainsRune(request.Command, 0) {
		return c, harness.Refuse(harness.InvalidRequest, "command: must be a script, with no NUL byte")
	}
	c = shell.Command{Script: request.Command, Env: request.Env, Family: m.runner.NewFamily()}
	var dirErr, userErr error
	c.Dir, dirErr = workspace.Absolute("cwd", cmp.Or(request.Cwd, m.workspaces.Root))
	c.User, userErr = m.user(request.User)
	if err := cmp.Or(
		dirErr,
		userErr,
		harness.CheckVariables("env", request.Env),
		harness.CheckTimeout("timeoutMs", request.TimeoutMs),
	); err != nil {
		return c, err
	}
	if _, err := os.Stat(c.Dir); err == nil {
		return c, nil
	}
	if err := m.allot(c.User, c.Dir); err != nil {
		return c, err
	}
	return c, c.User.Do(func() error { return os.MkdirAll(c.Dir, 0o755) })
}

func (m *machine) exec(ctx *fasthttp.RequestCtx, _ []string) error {
	var request wire.Exec
	if err := decodeBody(ctx, maxExecBytes, &request); err != nil {
		return err
	}
	command, err := m.command(request)
	if err != nil {
		return err
	}
	work, leave := context.WithCancelCause(m.stopping)
	defer leave(nil)
	if httpx.Closed(ctx.Conn()) {
		leave(errClientLeft)
	}
	defer httpx.WatchHangup(ctx.Conn(), func() { leave(errClientLeft) })()
	ctx.SetContentType("application/x-ndjson")
	ctx.Response.Header.Set(fasthttp.HeaderCacheControl, "no-cache, no-transform")
	stream := httpx.NewStream(ctx)
	return m.changing(command.User, func() error {
		shell.Exec(work, command, time.Duration(request.TimeoutMs)*time.Millisecond, stream)
		_ = stream.Close() // the client may have left
		return nil
	})
}

func (m *machine) terminal(ctx *fasthttp.RequestCtx, _ []string) error {
	env := map[string]string{"TERM": cmp.Or(query(ctx, "term"), "xterm-256color")}
	command, err := m.command(
		wire.Exec{Command: cmp.Or(query(ctx, "command"), "exec bash -i"), Cwd: query(ctx, "cwd"), User: query(ctx, "user"), Env: env},
	)
	cols, colsErr := dimension(ctx, "cols", "80")
	rows, rowsErr := dimension(ctx, "rows", "24")
	if err = cmp.Or(err, colsErr, rowsErr, checkUpgrade(ctx)); err != nil {
		return err
	}
	return m.changing(command.User, func() error {
		terminal, err := shell.StartTerminal(command, cols, rows)
		if err != nil {
			return err
		}
		work, client, err := acceptWebSocket(m.stopping, ctx)
		if err != nil {
			terminal.Close()
			return err
		}
		defer client.CloseNow()
		client.SetReadLimit(maxFrameBytes)
		terminal.Serve(work, client)
		return nil
	})
}

func dimension(ctx *fasthttp.RequestCtx, name, standard string) (uint16, error) {
	n, err := strconv.ParseUint(cmp.Or(query(ctx, name), standard), 10, 16)
	if err != nil || n == 0 {
		return 0, harness.Refuse(harness.InvalidRequest, "%s: must be a whole number from 1 to 65535", name)
	}
	return uint16(n), nil
}

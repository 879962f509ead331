// Package workspace makes threads' directories ready for their agents.
package workspace

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/idname"
	"github.com/berth-run/berth/internal/proc"
)

const maxPathBytes = 4096

// A Manager implements harness.Workspaces.
type Manager struct {
	// Root holds the directories of threads that name none.
	Root string
	// StateDir must stay out of every workspace.
	StateDir string
	User     proc.User
}

// Locate implements harness.Workspaces.
func (m *Manager) Locate(request *harness.Request, current string) (string, error) {
	if err := validate(&request.Workspace); err != nil {
		return "", err
	}
	field, dir := namedDir(request)
	if dir == "" {
		return cmp.Or(current, filepath.Join(m.Root, idname.Of(request.ThreadID))), nil
	}
	if !filepath.IsAbs(dir) || strings.ContainsRune(dir, 0) || len(dir) >= maxPathBytes {
		return "", harness.Refuse(harness.InvalidRequest, "%s: must be an absolute path", field)
	}
	switch dir = filepath.Clean(dir); {
	case current != "" && dir != current:
		return "", harness.Refuse(harness.WorkdirChanged, "%s: the thread works in %s, and its session is tied to that; use another thread for %s", field, current, dir)
	case isSystemDir(dir):
		return "", harness.Refuse(harness.InvalidRequest, "%s: %s belongs to the system and cannot be given to an agent", field, dir)
	case within(m.StateDir, dir) || within(dir, m.StateDir):
		return "", harness.Refuse(harness.InvalidRequest, "%s: %s overlaps Berth's state directory, %s", field, dir, m.StateDir)
	}
	return dir, nil
}

func namedDir(request *harness.Request) (field, dir string) {
	switch {
	case request.Workdir != "":
		return "workdir", request.Workdir
	case request.Workspace.Source.Type == "local":
		return "workspace.source.path", request.Workspace.Source.Path
	default:
		return "workspace.root", request.Workspace.Root
	}
}

func validate(w *harness.Workspace) error {
	switch w.Source.Type {
	case "", "none":
	case "local":
		if w.Source.Path == "" {
			return harness.Refuse(harness.InvalidRequest, "workspace.source.path: a local source needs one")
		}
	case "git":
		return harness.Refuse(harness.Unsupported, "workspace.source: this berthd cannot clone")
	default:
		return harness.Refuse(harness.InvalidRequest, `workspace.source.type: must be "none", "local" or "git"`)
	}
	for field, used := range map[string]bool{
		"setup": len(w.Setup) > 0, "scripts": len(w.Scripts) > 0, "instructions": w.Instructions != "",
		"plugins": len(w.Plugins) > 0, "skills": len(w.Skills) > 0,
	} {
		if used {
			return harness.Refuse(harness.Unsupported, "workspace.%s: this berthd cannot honour it", field)
		}
	}
	return nil
}

// within reports whether path is dir or lies below it. Both are clean.
func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// isSystemDir reports whether an agent that owned dir could take over the container.
func isSystemDir(dir string) bool {
	if slices.Contains([]string{"/", "/home", "/opt", "/root", "/run", "/tmp", "/var", "/var/lib", "/var/tmp"}, dir) {
		return true
	}
	return !within(dir, "/usr/src") && slices.ContainsFunc(
		[]string{"/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr"},
		func(system string) bool { return within(dir, system) })
}

// Prepare implements harness.Workspaces.
func (m *Manager) Prepare(ctx context.Context, request *harness.Request, dir string) error {
	info, err := os.Stat(dir)
	switch {
	case err == nil && !info.IsDir():
		return fmt.Errorf("the workspace %s is not a directory", dir)
	case err == nil:
		return m.handOver(ctx, dir, info)
	case request.Workspace.Source.Type == "local" && request.Workdir == "":
		return fmt.Errorf("the local source cannot be used: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	return m.User.MakeDir(dir, 0o755)
}

// handOver gives the agent a directory that root filled, such as one baked into an image.
// Other users' files keep their owners. The directory itself comes last, so that an
// interrupted handover is taken up again.
func (m *Manager) handOver(ctx context.Context, dir string, info fs.FileInfo) error {
	if !m.User.IsOther() || !ownedByRoot(info) {
		return nil
	}
	// An agent may have planted a link on the way, to get a directory of its choice.
	if resolved, err := filepath.EvalSymlinks(dir); err != nil || resolved != dir {
		return fmt.Errorf("the workspace %s leads through a symbolic link to a directory of root's; name that directory itself", dir)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err = cmp.Or(err, ctx.Err()); err != nil || path == "." {
			return err
		}
		if info, err := entry.Info(); err != nil || !ownedByRoot(info) {
			return err
		}
		return root.Lchown(path, m.User.UID, m.User.GID)
	})
	if err != nil {
		return fmt.Errorf("giving %s to user %s: %w", dir, m.User.Name, err)
	}
	return root.Lchown(".", m.User.UID, m.User.GID)
}

func ownedByRoot(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Uid == 0 }

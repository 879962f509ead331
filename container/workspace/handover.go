package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/berth-run/berth/internal/proc"
)

// rootFilesMark is a file in the state directory. Its time is the latest at which root may have
// made files in a workspace.
const rootFilesMark = "root-files"

// NoteRootFiles makes each thread's next run look for files of root's in its workspace.
func (m *Manager) NoteRootFiles() {
	path, now := filepath.Join(m.StateDir, rootFilesMark), time.Now()
	if os.Chtimes(path, now, now) != nil {
		_ = os.WriteFile(path, nil, 0o600) // on a full disk, root makes no files either
	}
}

// handOver gives the agent what root has put in its workspace: baked into the image, uploaded or
// made by a command. Other users' files keep their owners.
func (m *Manager) handOver(ctx context.Context, p *preparation, info fs.FileInfo) error {
	if !p.User.IsOther() {
		return nil
	}
	var mark int64
	if noted, err := os.Stat(filepath.Join(m.StateDir, rootFilesMark)); err == nil {
		mark = noted.ModTime().UnixNano()
	}
	rootsOwn := status(info).Uid == 0
	if !rootsOwn && mark == p.state.HandedOver {
		return nil
	}
	// An agent may have planted a link on the way, to get a directory of its choice.
	if resolved, err := filepath.EvalSymlinks(p.Dir); err != nil || rootsOwn && resolved != p.Dir {
		return fmt.Errorf("the workspace %s leads through a symbolic link to a directory of root's; name that directory itself", p.Dir)
	}
	if err := giveRootsFiles(ctx, p.Dir, info, p.User); err != nil {
		return fmt.Errorf("giving %s to user %s: %w", p.Dir, p.User.Name, err)
	}
	p.state.HandedOver = mark
	return p.state.save()
}

// giveRootsFiles takes the directory itself last, so that an interrupted handover is taken up again.
func giveRootsFiles(ctx context.Context, dir string, top fs.FileInfo, user proc.User) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if opened, err := root.Stat("."); err != nil || !os.SameFile(opened, top) {
		return cmp.Or(err, errors.New("it was replaced meanwhile"))
	}
	rootsOwn := status(top).Uid == 0
	err = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil && path != "." {
			info, err = entry.Info()
		}
		// In the agent's own directory, a hard link could be its way to a file of the system's.
		if info != nil && status(info).Uid == 0 && (rootsOwn || info.IsDir() || status(info).Nlink == 1) {
			err = root.Lchown(path, user.UID, user.GID)
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EROFS) {
			err = nil
		}
		return cmp.Or(err, ctx.Err())
	})
	if err != nil || !rootsOwn {
		return err
	}
	if err := root.Lchown(".", user.UID, user.GID); !errors.Is(err, syscall.EROFS) {
		return err
	}
	return nil
}

func status(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

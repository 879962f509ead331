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
	path := filepath.Join(m.StateDir, rootFilesMark)
	now := time.Now()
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
	if err := giveEntries(ctx, root, user, rootsOwn); err != nil || !rootsOwn {
		return err
	}
	return unlessGoneOrReadOnly(root.Lchown(".", user.UID, user.GID))
}

// giveEntries opens each directory once, so that a file costs the same at any depth. Unless the
// workspace was root's own, a hard link could be the agent's way to a file of the system's.
func giveEntries(ctx context.Context, dir *os.Root, user proc.User, withHardLinks bool) error {
	give := func(entry fs.DirEntry) error {
		info, err := entry.Info()
		if err == nil && status(info).Uid == 0 && (withHardLinks || info.IsDir() || status(info).Nlink == 1) {
			err = dir.Lchown(entry.Name(), user.UID, user.GID)
		}
		if !entry.IsDir() || unlessGoneOrReadOnly(err) != nil {
			return err
		}
		below, err := dir.OpenRoot(entry.Name())
		if err != nil {
			return err
		}
		defer below.Close()
		return giveEntries(ctx, below, user, withHardLinks)
	}
	entries, err := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		if err != nil {
			break
		}
		err = cmp.Or(unlessGoneOrReadOnly(give(entry)), ctx.Err())
	}
	return err
}

func unlessGoneOrReadOnly(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EROFS) {
		return nil
	}
	return err
}

func status(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

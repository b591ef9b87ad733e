package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	lockPoll    = 100 * time.Millisecond
	maxLockWait = 12 * time.Hour
)

// LockPath is the file that is locked while a blob is downloaded. It stays afterwards.
func (r Repo) LockPath(digest Digest) string {
	return filepath.Join(filepath.Dir(r.Dir), ".locks", filepath.Base(r.Dir), string(digest)+".lock")
}

// lock takes the lock that huggingface_hub takes for the same blob. It ends with its process.
func (c *Client) lock(ctx context.Context, repo Repo, name string, digest Digest) (unlock func(), err error) {
	path := repo.LockPath(digest)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o664)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, maxLockWait)
	defer cancel()
	// Any other error means a file system without locks, where the hash is the only guard.
	for waited := false; errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK); waited = true {
		if !waited {
			c.Log.Info("waiting for another process to download", "model", repo.Name, "file", name)
		}
		if err := sleep(ctx, lockPoll); err != nil {
			_ = file.Close()
			return nil, fmt.Errorf("waiting for %s: %w", file.Name(), err)
		}
	}
	return func() { _ = file.Close() }, nil
}

package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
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
	// NFS locks only a file that is open for writing, and a group may share the cache.
	lock := flock.New(path, flock.SetFlag(os.O_RDWR|os.O_CREATE), flock.SetPermissions(0o664))
	locked, err := lock.TryLock()
	if !locked && err == nil {
		c.Log.Info("waiting for another process to download", "model", repo.Name, "file", name)
		ctx, cancel := context.WithTimeout(ctx, maxLockWait)
		defer cancel()
		if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
			return nil, fmt.Errorf("waiting for %s: %w", path, err)
		}
	}
	if _, unopened := errors.AsType[*os.PathError](err); unopened {
		return nil, err
	}
	// Any other error means a file system without locks, where the hash is the only guard.
	return func() { _ = lock.Unlock() }, nil
}

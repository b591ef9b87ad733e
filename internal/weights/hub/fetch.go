package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Picker chooses the files to fetch from the names that a repository has.
type Picker func(names []string) ([]string, error)

// Fetch makes sure that the picked files are in the cache, and returns their folder and names.
//
// It keeps to the commit that the cache already has, since those are the weights that an engine
// beside it has loaded. It moves on to the hub's newest only if nothing can be picked there.
func (c *Client) Fetch(ctx context.Context, id ID, pick Picker) (dir string, names []string, err error) {
	snapshot, manifest, names, err := c.choose(ctx, id, pick)
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", id.Repo, err)
	}
	for _, name := range names {
		if exists(filepath.Join(snapshot.Dir(), name)) {
			continue
		}
		if err := c.download(ctx, snapshot, name, manifest[name]); err != nil {
			if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
				err = fmt.Errorf("%w (the cache lacks this file: download it there, or set HF_HUB_CACHE to a folder that can be written)", err)
			}
			return "", nil, fmt.Errorf("%s: %s: %w", id.Repo, name, err)
		}
	}
	return snapshot.Dir(), names, nil
}

func (c *Client) choose(ctx context.Context, id ID, pick Picker) (s Snapshot, m Manifest, names []string, err error) {
	repo := c.Repo(id.Repo)
	if cached := repo.Snapshots(id.Revision); len(cached) > 0 && IsCommit(cached[0].Commit) {
		s = cached[0]
		m, err = c.manifest(ctx, s)
		if _, down := errors.AsType[*transientError](err); down {
			return s, nil, nil, err
		}
		if err == nil {
			if names, err = pick(m.Names()); err == nil || c.Offline {
				return s, m, names, err
			}
		}
	}

	s = Snapshot{Repo: repo}
	if s.Commit, err = c.Commit(ctx, id.Repo, id.Revision); err != nil {
		return s, nil, nil, err
	}
	if m, err = c.List(ctx, id.Repo, s.Commit); err != nil {
		return s, nil, nil, err
	}
	if names, err = pick(m.Names()); err == nil {
		// These only save requests next time. A cache that cannot be written fails at the first file it lacks.
		_ = m.store(s.ManifestPath())
		_ = os.MkdirAll(s.Dir(), 0o777)
		_ = s.remember(id.Revision)
	}
	return s, m, names, err
}

// manifest returns the stored list of a snapshot's files, or else the hub's.
func (c *Client) manifest(ctx context.Context, s Snapshot) (Manifest, error) {
	if stored, err := ReadManifest(s.ManifestPath()); err == nil {
		return stored, nil
	}
	listed, err := c.List(ctx, s.Repo.Name, s.Commit)
	if err == nil {
		_ = listed.store(s.ManifestPath())
	}
	return listed, err
}

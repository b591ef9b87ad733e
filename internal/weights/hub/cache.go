package hub

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const repoPrefix = "models--"

// Repo is a model's folder in the cache. It need not exist.
type Repo struct{ Name, Dir string }

// Repo returns the place of org/repo in the cache.
func (c *Client) Repo(name string) Repo {
	return Repo{Name: name, Dir: filepath.Join(c.Cache, repoPrefix+strings.ReplaceAll(name, "/", "--"))}
}

// Repos lists the models in the cache.
func (c *Client) Repos() ([]Repo, error) {
	entries, err := os.ReadDir(c.Cache)
	var repos []Repo
	for _, entry := range entries {
		if repo, ok := RepoAt(filepath.Join(c.Cache, entry.Name())); ok {
			repos = append(repos, repo)
		}
	}
	return repos, err
}

// RepoAt recognises a models--ORG--NAME folder.
func RepoAt(dir string) (Repo, bool) {
	name, ok := strings.CutPrefix(filepath.Base(dir), repoPrefix)
	return Repo{Name: strings.ReplaceAll(name, "--", "/"), Dir: dir}, ok
}

// Snapshot is the files of one commit.
type Snapshot struct {
	Repo   Repo
	Commit string
}

// Dir is the model folder.
func (s Snapshot) Dir() string { return filepath.Join(s.Repo.Dir, "snapshots", s.Commit) }

// ManifestPath is where the commit's list of files is stored.
func (s Snapshot) ManifestPath() string { return filepath.Join(s.Repo.Dir, "trees", s.Commit+".json") }

// Blobs is the folder of contents, each named by its hash.
func (r Repo) Blobs() string { return filepath.Join(r.Dir, "blobs") }

// Snapshots returns the snapshot of a revision. With no revision it returns them all: main's,
// and then the newest first, since a download pinned to a commit leaves no ref.
func (r Repo) Snapshots(revision string) []Snapshot {
	entries, _ := os.ReadDir(filepath.Join(r.Dir, "snapshots"))
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int { return modified(b).Compare(modified(a)) })
	preferred := r.commitOf(revision)
	var found []Snapshot
	for _, entry := range entries {
		switch snapshot := (Snapshot{r, entry.Name()}); {
		case entry.Type().IsRegular():
		case snapshot.Commit == preferred:
			found = slices.Insert(found, 0, snapshot)
		case revision == "":
			found = append(found, snapshot)
		}
	}
	return found
}

func modified(entry fs.DirEntry) time.Time {
	if info, err := entry.Info(); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

func (r Repo) refPath(revision string) string {
	if revision == "" {
		revision = "main"
	}
	return filepath.Join(r.Dir, "refs", revision)
}

func (r Repo) commitOf(revision string) string {
	if commit, err := os.ReadFile(r.refPath(revision)); err == nil {
		return strings.TrimSpace(string(commit))
	}
	return revision
}

// remember never moves a ref: an engine that is offline finds its weights through it.
func (s Snapshot) remember(revision string) error {
	path := s.Repo.refPath(revision)
	if revision == s.Commit || exists(path) {
		return nil
	}
	return writeAtomically(path, []byte(s.Commit))
}

// knownAbsent reports whether huggingface_hub has noted that the commit has no such file.
func (s Snapshot) knownAbsent(name string) bool {
	return exists(filepath.Join(s.Repo.Dir, ".no_exist", s.Commit, name))
}

// link puts a blob into the snapshot, in place of a link that dangles.
func (s Snapshot) link(name, blob string) error {
	path := filepath.Join(s.Dir(), name)
	target, err := filepath.Rel(filepath.Dir(path), blob)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if os.Symlink(target, path) == nil {
		return nil
	}
	// Some file systems have no links. There the snapshot holds the file itself.
	return os.Rename(blob, path)
}

// exists follows links.
func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// filesIn lists the files that can be read in a folder and those just below it, as a repository would name them.
func filesIn(dir string) []string {
	top, _ := fs.Glob(os.DirFS(dir), "*")
	below, _ := fs.Glob(os.DirFS(dir), "[^.]*/*")
	return slices.DeleteFunc(append(top, below...), func(name string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err != nil || info.IsDir()
	})
}

func writeAtomically(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temporary := path + "." + rand.Text() + ".tmp"
	err := os.WriteFile(temporary, data, 0o666)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary)
	}
	return err
}

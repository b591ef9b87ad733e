package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gasket/internal/weights/gguf"
	"gasket/internal/weights/hub"
)

// maxFiles stops a run that was pointed at a whole disk.
const maxFiles = 50_000

// ErrUsage marks options that do not fit the target.
var ErrUsage = errors.New("see gasket verify --help")

// target is a model folder under examination, with the report on it so far.
type target struct {
	Model
	// snapshot is nil for a plain folder.
	snapshot *hub.Snapshot
	// only narrows the check to the files of one model.
	only []string
	// manifest is nil if none is known. online says that it is the hub's own.
	manifest hub.Manifest
	online   bool

	files  []*file
	byName map[string]*file
	// partials are the leavings of downloads, by their paths.
	partials []string
	// doubted are indexes that disagree with a shard and have no hash to vouch for them.
	doubted []string
}

func findTargets(client *hub.Client, o Options) ([]*target, error) {
	if o.Target == "" {
		return cacheTargets(client, o)
	}
	path, id, err := hub.Locate(o.Target)
	if err != nil {
		return nil, err
	}
	if path == "" {
		return repoTargets(client.Repo(id.Repo), cmp.Or(o.Revision, id.Revision))
	}
	path = absolute(path)
	if repo, ok := hub.RepoAt(path); ok {
		return repoTargets(repo, o.Revision)
	}
	elsewhere := &hub.Client{Cache: path}
	if repos, _ := elsewhere.Repos(); len(repos) > 0 {
		return cacheTargets(elsewhere, o)
	}

	var t *target
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		t = folderTarget(path)
	} else {
		t = fileTarget(path)
	}
	return []*target{t}, t.applyOptions(o)
}

func (t *target) applyOptions(o Options) error {
	if o.Repo != "" {
		id, err := hub.ParseID(o.Repo)
		if err != nil {
			return fmt.Errorf("--repo needs a Hub id such as org/repo (%w)", ErrUsage)
		}
		t.Repo = id.Repo
	}
	switch {
	case o.Online && t.Repo == "":
		return fmt.Errorf("%s does not say which model it is: add --repo ORG/NAME (%w)", t.Path, ErrUsage)
	case o.Revision != "" && !o.Online:
		return fmt.Errorf("for a folder or a file, --revision needs --online (%w)", ErrUsage)
	}
	return nil
}

func cacheTargets(client *hub.Client, o Options) ([]*target, error) {
	if o.Revision != "" || o.Repo != "" {
		return nil, fmt.Errorf("--revision and --repo are for one model, not a whole cache (%w)", ErrUsage)
	}
	repos, err := client.Repos()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all []*target
	for _, repo := range repos {
		// A lookup that failed leaves a folder with nothing in it.
		targets, _ := repoTargets(repo, "")
		all = append(all, targets...)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("there are no models in %s: name a folder or a file, or set HF_HUB_CACHE", client.Cache)
	}
	return all, nil
}

func repoTargets(repo hub.Repo, revision string) ([]*target, error) {
	repo.Dir = absolute(repo.Dir)
	var targets []*target
	for _, snapshot := range repo.Snapshots(revision) {
		targets = append(targets, snapshotTarget(snapshot))
	}
	switch {
	case len(targets) > 0:
		return targets, nil
	case revision != "":
		return nil, fmt.Errorf("the revision %q of %s is not in %s", revision, repo.Name, filepath.Dir(repo.Dir))
	case len(partialsIn(repo.Blobs())) > 0:
		return []*target{snapshotTarget(hub.Snapshot{Repo: repo})}, nil
	}
	return nil, fmt.Errorf("%s is neither a folder here nor a model in %s", repo.Name, filepath.Dir(repo.Dir))
}

func snapshotTarget(s hub.Snapshot) *target {
	t := &target{Model: Model{Repo: s.Repo.Name, Commit: s.Commit, Path: s.Dir()}, snapshot: &s}
	t.readManifest(s.ManifestPath())
	t.partials = partialsIn(s.Repo.Blobs())
	return t
}

func folderTarget(dir string) *target {
	if repo, ok := hub.RepoAt(filepath.Dir(filepath.Dir(dir))); ok && filepath.Base(filepath.Dir(dir)) == "snapshots" {
		return snapshotTarget(hub.Snapshot{Repo: repo, Commit: filepath.Base(dir)})
	}
	t := &target{Model: Model{Path: dir, Repo: clonedFrom(dir)}}
	t.readDownloadRecords()
	return t
}

// fileTarget looks one folder up as well, since repositories keep large quantizations in folders.
func fileTarget(path string) *target {
	path = absolute(path)
	t := folderTarget(filepath.Dir(path))
	if above := folderTarget(filepath.Dir(t.Path)); t.Commit == "" && above.Commit != "" {
		t = above
	}
	name, _ := filepath.Rel(t.Path, path)
	t.only = gguf.Parts(name)
	return t
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

func (t *target) readManifest(path string) {
	manifest, err := hub.ReadManifest(path)
	if err == nil {
		t.manifest = manifest
	} else if !errors.Is(err, fs.ErrNotExist) {
		t.unchecked("the stored list of files was not used: " + err.Error())
	}
}

func (t *target) askHub(ctx context.Context, client *hub.Client, revision string) (err error) {
	if client.Offline {
		return errors.New("--online cannot work while HF_HUB_OFFLINE is set")
	}
	if t.snapshot != nil && t.Commit != "" || revision == "" {
		revision = t.Commit
	}
	if t.Commit, err = client.Commit(ctx, t.Repo, revision); err == nil {
		t.manifest, err = client.List(ctx, t.Repo, t.Commit)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", t.Repo, err)
	}
	t.online = true
	return nil
}

func (t *target) listFiles() error {
	t.byName = map[string]*file{}
	if t.only != nil {
		for _, name := range t.only {
			if _, err := os.Lstat(filepath.Join(t.Path, name)); err == nil {
				t.add(name)
			}
		}
		return nil
	}
	if err := fs.WalkDir(os.DirFS(t.Path), ".", t.visit); err != nil {
		return err
	}
	known := slices.ContainsFunc(t.files, func(f *file) bool { return f.role != other || f.digest != "" })
	if !known && t.snapshot == nil && len(t.partials) == 0 {
		return fmt.Errorf("%s holds no model: it has no weights, tokenizer or config.json", t.Path)
	}
	return nil
}

func (t *target) visit(name string, entry fs.DirEntry, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil && name == ".":
		return fmt.Errorf("%s: %w", t.Path, err)
	case err != nil:
		t.unchecked("this folder cannot be read", name)
	case len(t.files) == maxFiles:
		return fmt.Errorf("%s has over %d files: name one model's folder", t.Path, maxFiles)
	case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
		return fs.SkipDir
	case entry.IsDir(), strings.HasPrefix(entry.Name(), "._"): // macOS keeps attributes in these
	case isPartial(name):
		t.partials = append(t.partials, filepath.Join(t.Path, name))
	default:
		t.add(name)
	}
	return nil
}

func (t *target) add(name string) {
	f := &file{name: name, path: filepath.Join(t.Path, name), role: roleOf(name), wantSize: -1}
	listed, inManifest := t.manifest[name]
	if inManifest {
		f.wantSize = listed.Size
	}
	if f.digest = listed.Digest(); !f.digest.Valid() {
		f.digest = t.recordedDigest(f)
	}
	t.files = append(t.files, f)
	t.byName[name] = f
}

package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gasket/internal/weights/checkpoint"
	"gasket/internal/weights/gguf"
)

// briefWait is all the time that the hub gets when the cache could do without it.
const briefWait = 10 * time.Second

// Model turns a folder, a GGUF file or a Hub id into a path for checkpoint.Open.
// It downloads no weights.
func (c *Client) Model(ctx context.Context, model string) (string, error) {
	path, id, err := Locate(model)
	if err != nil {
		return "", err
	}
	if path != "" {
		path = insideRepo(path)
		if names, err := (ID{}).pickGGUF(filesIn(path)); err == nil && !checkpoint.HasTokenizer(path) {
			return filepath.Join(path, names[0]), nil
		}
		return path, nil
	}

	cached := slices.DeleteFunc(c.Repo(id.Repo).Snapshots(id.Revision), func(s Snapshot) bool {
		return !checkpoint.HasTokenizer(s.Dir())
	})
	if file, ok := c.cachedGGUF(id); ok && (len(cached) == 0 || id.Quantization != "") {
		return file, nil
	}
	if len(cached) > 0 {
		return c.complete(ctx, id, cached[0])
	}
	dir, _, err := c.Fetch(ctx, id, pickSmallFiles)
	return dir, err
}

// complete adds the small files that a snapshot lacks, if it can.
func (c *Client) complete(ctx context.Context, id ID, s Snapshot) (string, error) {
	lacking := s.lacking()
	if len(lacking) == 0 {
		return s.Dir(), nil
	}
	brief, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	hasty := *c
	hasty.Backoff = 0
	_, _, err := hasty.Fetch(brief, ID{Repo: id.Repo, Revision: s.Commit}, pickSmallFiles)
	if err != nil && ctx.Err() == nil {
		c.Log.Warn("using the model as it is in the cache", "folder", s.Dir(), "without", strings.Join(lacking, ","), "reason", err)
	}
	return s.Dir(), ctx.Err()
}

// lacking lists the files that the hub has, or may have, and that would change how the model is served.
func (s Snapshot) lacking() []string {
	wanted := []string{"config.json", "generation_config.json", "tokenizer_config.json"}
	if manifest, err := ReadManifest(s.ManifestPath()); err == nil {
		wanted, _ = pickSmallFiles(manifest.Names())
	} else if model, err := checkpoint.Open(s.Dir()); err != nil || model.Template == "" {
		wanted = append(wanted, "chat_template.jinja")
	}
	return slices.DeleteFunc(wanted, func(name string) bool {
		return exists(filepath.Join(s.Dir(), name)) || s.knownAbsent(name)
	})
}

// pickSmallFiles puts the tokenizer last, so that a snapshot that has one has the rest.
func pickSmallFiles(names []string) ([]string, error) {
	if needed := checkpoint.Needed(names); slices.ContainsFunc(needed, checkpoint.IsTokenizer) {
		return needed, nil
	}
	if slices.ContainsFunc(names, gguf.HasExtension) {
		return nil, errors.New("it has GGUF files and no tokenizer.json: name the GGUF file on this machine, or the model that it was made from")
	}
	return nil, fmt.Errorf("it has %w", checkpoint.ErrNoTokenizer)
}

// GGUF turns a file, a folder or a Hub id into the path of a GGUF file for llama-server,
// which it downloads if need be. Of a split model it fetches every part, and returns the first.
func (c *Client) GGUF(ctx context.Context, model string) (string, error) {
	path, id, err := Locate(model)
	if err != nil {
		return "", err
	}
	if path != "" {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			return gguf.Parts(path)[0], nil
		}
		path = insideRepo(path)
		names, err := id.pickGGUF(filesIn(path))
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		return filepath.Join(path, names[0]), nil
	}

	if file, ok := c.cachedGGUF(id); ok {
		return file, nil
	}
	dir, names, err := c.Fetch(ctx, id, id.pickGGUF)
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, names[0]), nil
}

func (c *Client) cachedGGUF(id ID) (string, bool) {
	for _, s := range c.Repo(id.Repo).Snapshots(id.Revision) {
		if names, err := id.pickGGUF(filesIn(s.Dir())); err == nil {
			return filepath.Join(s.Dir(), names[0]), true
		}
	}
	return "", false
}

// Locate returns either the path or the Hub id that a model's name stands for. What is on disk comes first.
func Locate(model string) (path string, id ID, err error) {
	path = expand(model)
	_, err = os.Lstat(path)
	switch {
	case err == nil:
		return path, id, nil
	case !errors.Is(err, fs.ErrNotExist), gguf.HasExtension(path) && !strings.Contains(path, ":"):
		return "", id, err
	}
	id, err = ParseID(model)
	return "", id, err
}

// insideRepo lets a cache's models--ORG--NAME folder stand for its snapshot, as it often does in a container.
func insideRepo(path string) string {
	if snapshots := (Repo{Dir: path}).Snapshots(""); len(snapshots) > 0 && IsCommit(snapshots[0].Commit) {
		return snapshots[0].Dir()
	}
	return path
}

package verify

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gasket/internal/weights/checkpoint"
	"gasket/internal/weights/hub"
)

// recordsDir is where hf download --local-dir notes what it has fetched.
const recordsDir = ".cache/huggingface"

// record is one such note.
type record struct {
	commit string
	digest hub.Digest
}

func (t *target) recordPath(name string) string {
	return filepath.Join(t.Path, recordsDir, "download", name+".metadata")
}

func readRecord(path string) record {
	if lines := strings.Fields(readStart(path)); len(lines) >= 2 && hub.IsCommit(lines[0]) && hub.Digest(lines[1]).Valid() {
		return record{lines[0], hub.Digest(lines[1])}
	}
	return record{}
}

func readStart(path string) string {
	file, _, err := checkpoint.OpenFile(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, 4<<10))
	return string(data)
}

// readDownloadRecords finds a plain folder's commit. Where files came from several, each is held to its own record.
func (t *target) readDownloadRecords() {
	downloads := filepath.Join(t.Path, recordsDir, "download")
	var commits []string
	_ = filepath.WalkDir(downloads, func(path string, _ os.DirEntry, _ error) error {
		if isPartial(path) {
			t.partials = append(t.partials, path)
		} else if commit := readRecord(path).commit; commit != "" && !slices.Contains(commits, commit) {
			commits = append(commits, commit)
		}
		return nil
	})
	if len(commits) == 1 {
		t.Commit = commits[0]
		t.readManifest(filepath.Join(t.Path, recordsDir, "trees", t.Commit+".json"))
	}
}

// recordedDigest takes the name of the blob that the first link leads to. That blob may
// itself be a link, into a shared store whose names look the same and are not SHA-256.
func (t *target) recordedDigest(f *file) hub.Digest {
	if link, err := os.Readlink(f.path); err == nil && filepath.Base(filepath.Dir(link)) == "blobs" {
		if digest := hub.Digest(filepath.Base(link)); digest.Valid() {
			return digest
		}
	}
	return readRecord(t.recordPath(f.name)).digest
}

// wasFetched reports whether there are traces of a download of a file that is not there now.
func (t *target) wasFetched(name string) bool {
	if t.snapshot == nil {
		return readRecord(t.recordPath(name)).digest != ""
	}
	repo, digest := t.snapshot.Repo, t.manifest[name].Digest()
	// With several snapshots, the traces may be another's.
	return digest.Valid() && len(repo.Snapshots("")) == 1 &&
		(exists(filepath.Join(repo.Blobs(), string(digest))) || exists(repo.LockPath(digest)))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

var hubRemote = regexp.MustCompile(`(?m)url = \S*(?:huggingface|hf)\.co[/:](\S+?)(?:\.git)?/?\s*$`)

// clonedFrom returns the Hub id of a folder that git clone made.
func clonedFrom(dir string) string {
	if match := hubRemote.FindStringSubmatch(readStart(filepath.Join(dir, ".git", "config"))); match != nil {
		id, _ := hub.ParseID(match[1])
		return id.Repo
	}
	return ""
}

// isPartial knows the names that hf, browsers, aria2 and llama.cpp give to a download under way.
func isPartial(name string) bool {
	return slices.Contains([]string{".incomplete", ".part", ".crdownload", ".aria2", ".downloadInProgress"}, filepath.Ext(name))
}

func partialsIn(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if isPartial(entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

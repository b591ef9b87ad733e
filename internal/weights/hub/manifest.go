package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	manifestVersion = 1
	maxListingBytes = 16 << 20
	maxListingPages = 100
)

// Digest is the hash that names a blob: SHA-256 for a large file, and git's SHA-1 for a small one.
type Digest string

// Valid is false for the stars that stand for a gated file's hash.
func (d Digest) Valid() bool { return isHex(string(d), 2*sha256.Size) || isHex(string(d), 2*sha1.Size) }

// Hasher returns what computes such a digest of a file of that size.
func (d Digest) Hasher(size int64) hash.Hash {
	if len(d) == 2*sha256.Size {
		return sha256.New()
	}
	h := sha1.New()
	fmt.Fprintf(h, "blob %d\x00", size)
	return h
}

// Matches reports whether h has hashed the digest's content.
func (d Digest) Matches(h hash.Hash) bool { return fmt.Sprintf("%x", h.Sum(nil)) == string(d) }

func isHex(text string, length int) bool {
	return len(text) == length && strings.Trim(text, "0123456789abcdef") == ""
}

// IsCommit reports whether a revision is a whole commit id.
func IsCommit(revision string) bool { return isHex(revision, 2*sha1.Size) }

// Manifest lists a commit's files by path.
type Manifest map[string]File

// File is an entry of a manifest, as huggingface_hub stores it.
type File struct {
	Size    int64  `json:"size"`
	BlobID  Digest `json:"blob_id"`
	SHA256  Digest `json:"lfs_sha256,omitzero"`
	LFSSize int64  `json:"lfs_size,omitzero"`
	XetHash string `json:"xet_hash,omitzero"`
}

// Digest is the hash of the file's content. For a large file, BlobID is only its pointer's.
func (f File) Digest() Digest { return cmp.Or(f.SHA256, f.BlobID) }

// Names returns the paths, sorted.
func (m Manifest) Names() []string { return slices.Sorted(maps.Keys(m)) }

type storedManifest struct {
	Version int      `json:"format_version"`
	Files   Manifest `json:"files"`
}

// ReadManifest reads a trees/COMMIT.json.
func ReadManifest(path string) (Manifest, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	var stored storedManifest
	if err := json.UnmarshalRead(io.LimitReader(file, maxListingBytes), &stored); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if stored.Version != manifestVersion {
		return nil, fmt.Errorf("%s: format version %d is not known", path, stored.Version)
	}
	return stored.Files, stored.Files.checkNames()
}

func (m Manifest) checkNames() error {
	for name := range m {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the list of files names %q, which is outside the repository", name)
		}
	}
	return nil
}

// store keeps no list with hidden hashes, which would outlast the reason for hiding them.
func (m Manifest) store(path string) error {
	for _, file := range m {
		if !file.Digest().Valid() || file.XetHash != "" && !Digest(file.XetHash).Valid() {
			return nil
		}
	}
	data, err := json.Marshal(storedManifest{manifestVersion, m}, json.Deterministic(true), jsontext.WithIndent(" "))
	if err != nil {
		return err
	}
	return writeAtomically(path, data)
}

// Commit asks the hub which commit a revision stands for.
func (c *Client) Commit(ctx context.Context, repo, revision string) (string, error) {
	if IsCommit(revision) {
		return revision, nil
	}
	var info struct {
		Commit string `json:"sha"`
	}
	address := c.Endpoint + "/api/models/" + repo + "/revision/" + url.PathEscape(cmp.Or(revision, "main"))
	if _, err := c.getJSON(ctx, address, &info); err != nil {
		return "", err
	}
	if !IsCommit(info.Commit) {
		return "", fmt.Errorf("%s named no commit", c.host())
	}
	return info.Commit, nil
}

type treeEntry struct {
	Type string `json:"type"`
	Path string `json:"path"`
	Size int64  `json:"size"`
	OID  Digest `json:"oid"`
	LFS  struct {
		OID  Digest `json:"oid"`
		Size int64  `json:"size"`
	} `json:"lfs"`
	XetHash string `json:"xetHash"`
}

var nextPage = regexp.MustCompile(`<[^>?]*\?([^>]*)>\s*;\s*rel="?next`)

// List asks the hub for a commit's files.
func (c *Client) List(ctx context.Context, repo, commit string) (Manifest, error) {
	manifest := Manifest{}
	query := "recursive=true"
	for range maxListingPages {
		var page []treeEntry
		header, err := c.getJSON(ctx, c.Endpoint+"/api/models/"+repo+"/tree/"+commit+"?"+query, &page)
		if err != nil {
			return nil, err
		}
		for _, e := range page {
			if e.Type == "file" {
				manifest[e.Path] = File{Size: e.Size, BlobID: e.OID, SHA256: e.LFS.OID, LFSSize: e.LFS.Size, XetHash: e.XetHash}
			}
		}
		// Only the query is taken, since a mirror's link names the hub behind it.
		next := nextPage.FindStringSubmatch(header.Get("Link"))
		if next == nil {
			return manifest, manifest.checkNames()
		}
		query = next[1]
	}
	return nil, fmt.Errorf("the list of files has over %d pages", maxListingPages)
}

func (c *Client) getJSON(ctx context.Context, address string, target any) (header http.Header, err error) {
	err = c.retry(ctx, func() error {
		return c.do(ctx, request{method: http.MethodGet, address: address}, func(reply *http.Response) error {
			header = reply.Header
			data, err := io.ReadAll(io.LimitReader(reply.Body, maxListingBytes))
			if err != nil {
				return err
			}
			if json.Unmarshal(data, target) != nil {
				return fmt.Errorf("%s did not answer as a model hub does: check HF_ENDPOINT and any proxy", c.host())
			}
			return nil
		})
	})
	return header, err
}

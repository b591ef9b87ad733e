// Package hubtest is a model hub on loopback, real enough for huggingface_hub.
package hubtest

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"gasket/internal/weights/hub"
)

// Repo is the one model that the hub has, at Commit.
const (
	Repo   = "org/model"
	Commit = "0123456789abcdef0123456789abcdef01234567"
)

const pageSize = 4

// Files maps paths to contents.
type Files map[string][]byte

// Hub serves Repo.
type Hub struct {
	URL   string
	files Files

	mu        sync.Mutex
	requests  []string
	intercept func(http.ResponseWriter, *http.Request) bool
}

// Start runs a hub until the test ends.
func Start(tb testing.TB, files Files) *Hub {
	h := &Hub{files: files}
	routes := http.NewServeMux()
	routes.HandleFunc("/api/models/"+Repo, h.revision)
	routes.HandleFunc("/api/models/"+Repo+"/revision/{revision}", h.revision)
	routes.HandleFunc("/api/models/"+Repo+"/tree/{revision}", h.tree)
	routes.HandleFunc("/"+Repo+"/resolve/{revision}/{name...}", h.resolve)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		h.requests = append(h.requests, strings.TrimSpace(path.Base(r.URL.Path)+" "+r.Header.Get("Range")))
		intercept := h.intercept
		h.mu.Unlock()
		if intercept == nil || !intercept(w, r) {
			routes.ServeHTTP(w, r)
		}
	}))
	tb.Cleanup(server.Close)
	h.URL = server.URL
	return h
}

// Intercept has each request offered to answer, which reports whether it dealt with it.
func (h *Hub) Intercept(answer func(http.ResponseWriter, *http.Request) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.intercept = answer
}

// Requests returns those made since the last call, each as the last word of its path and any range.
func (h *Hub) Requests() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	made := h.requests
	h.requests = nil
	return made
}

// Client returns a client of this hub with an empty cache.
func (h *Hub) Client(tb testing.TB) *hub.Client {
	return &hub.Client{
		Endpoint: h.URL, Cache: tb.TempDir(),
		Timeout: time.Minute, Backoff: time.Millisecond, Log: slog.New(slog.DiscardHandler),
	}
}

// Run runs one of Hugging Face's programs against this hub and that cache, and returns its output.
func (h *Hub) Run(tb testing.TB, cache, program string, args ...string) string {
	tb.Helper()
	command := exec.CommandContext(tb.Context(), program, args...)
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + tb.TempDir(), "HF_ENDPOINT=" + h.URL, "HF_HUB_CACHE=" + cache,
		"HF_HUB_DISABLE_UPDATE_CHECK=1", "HF_HUB_DISABLE_TELEMETRY=1", "HF_HUB_DISABLE_XET=1",
	}
	var stderr bytes.Buffer
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		tb.Fatalf("%s %q: %v\n%s", program, args, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// Digest returns the name of a file's blob.
func (h *Hub) Digest(name string) string {
	if isLarge(name) {
		return fmt.Sprintf("%x", sha256.Sum256(h.files[name]))
	}
	return gitHash(h.files[name])
}

func isLarge(name string) bool { return path.Ext(name) == ".safetensors" || path.Ext(name) == ".gguf" }

func gitHash(data []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(data), data)))
}

func (h *Hub) revision(w http.ResponseWriter, r *http.Request) {
	if !slices.Contains([]string{"", "main", Commit}, r.PathValue("revision")) {
		w.Header().Set("X-Error-Code", "RevisionNotFound")
		w.WriteHeader(http.StatusNotFound)
		return
	}
	_ = json.MarshalWrite(w, map[string]string{"id": Repo, "sha": Commit})
}

func (h *Hub) tree(w http.ResponseWriter, r *http.Request) {
	type pointer struct {
		OID         string `json:"oid"`
		Size        int    `json:"size"`
		PointerSize int    `json:"pointerSize"`
	}
	type entry struct {
		Type string  `json:"type"`
		Path string  `json:"path"`
		OID  string  `json:"oid"`
		Size int     `json:"size"`
		LFS  pointer `json:"lfs,omitzero"`
	}
	start, _ := strconv.Atoi(r.FormValue("cursor"))
	names := slices.Sorted(maps.Keys(h.files))[start:]
	if len(names) > pageSize {
		names = names[:pageSize]
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?recursive=true&cursor=%d>; rel="next"`, h.URL, r.URL.Path, start+pageSize))
	}
	var page []entry
	for _, name := range names {
		e := entry{Type: "file", Path: name, OID: h.Digest(name), Size: len(h.files[name])}
		if isLarge(name) {
			e.OID, e.LFS = gitHash([]byte(e.OID)), pointer{e.OID, e.Size, 134}
		}
		page = append(page, e)
	}
	_ = json.MarshalWrite(w, page)
}

func (h *Hub) resolve(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	w.Header().Set("X-Repo-Commit", Commit)
	data, ok := h.files[name]
	if !ok {
		w.Header().Set("X-Error-Code", "EntryNotFound")
		w.WriteHeader(http.StatusNotFound)
		return
	}
	w.Header().Set("ETag", strconv.Quote(h.Digest(name)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

// Package hub finds models on disk, and fetches them from Hugging Face into the cache that
// huggingface_hub, and so every engine, also uses.
package hub

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	defaultEndpoint = "https://huggingface.co"
	defaultTimeout  = 30 * time.Second
)

// Client reads one cache, and fills it from one hub.
type Client struct {
	Endpoint string
	Token    string
	// Anonymous keeps the token from being sent.
	Anonymous bool
	// Cache is the folder that holds models--ORG--NAME.
	Cache   string
	Offline bool
	// Timeout is how long the hub may be silent.
	Timeout time.Duration
	// Backoff is the first pause between tries.
	Backoff time.Duration
	// Progress receives progress bars, if it is not nil.
	Progress io.Writer
	Log      *slog.Logger
}

// FromEnv sets up a client from the variables that huggingface_hub reads.
func FromEnv(progress io.Writer) *Client {
	home := cmp.Or(envPath("HF_HOME"), filepath.Join(cmp.Or(envPath("XDG_CACHE_HOME"), expand("~/.cache")), "huggingface"))
	c := &Client{
		Endpoint:  strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), defaultEndpoint), "/"),
		Token:     strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))),
		Cache:     cmp.Or(envPath("HF_HUB_CACHE"), envPath("HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub")),
		Offline:   isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))),
		Anonymous: isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")),
		Timeout:   defaultTimeout,
		Backoff:   500 * time.Millisecond,
		Progress:  progress,
		Log:       slog.Default(),
	}
	if c.Token == "" {
		saved, _ := os.ReadFile(cmp.Or(envPath("HF_TOKEN_PATH"), filepath.Join(home, "token")))
		c.Token = strings.TrimSpace(string(saved))
	}
	if seconds, err := strconv.ParseInt(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"), 10, 32); err == nil && seconds > 0 {
		c.Timeout = time.Duration(seconds) * time.Second
	}
	if isTrue(os.Getenv("HF_HUB_DISABLE_PROGRESS_BARS")) {
		c.Progress = nil
	}
	return c
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

func envPath(name string) string { return expand(os.Getenv(name)) }

// expand does for a leading ~ what no shell has done in a Compose file or after --model=.
func expand(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	return path
}

// ID names a model on the hub: org/repo[@revision][:quantization].
type ID struct {
	Repo string
	// Revision is a branch, a tag or a commit. If it is empty, the one in the cache is used, or else main.
	Revision string
	// Quantization picks among a repository's GGUF files.
	Quantization string
}

var idPattern = regexp.MustCompile(`^(?:(?:https://)?(?:huggingface|hf)\.co/)?(\w[\w.-]*/\w[\w.-]*)/?(?:@([\w./-]+))?(?::([\w./-]+))?$`)

// ParseID reads a Hub id, or the address of a model's page.
func ParseID(text string) (ID, error) {
	match := idPattern.FindStringSubmatch(text)
	if match == nil || strings.Contains(text, "..") || strings.Contains(match[1], "--") {
		return ID{}, fmt.Errorf("%q is no file or folder here, and not a Hub id such as org/repo", text)
	}
	return ID{Repo: match[1], Revision: match[2], Quantization: match[3]}, nil
}

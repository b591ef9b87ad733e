package hub_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gasket/internal/testing/hubtest"
	"gasket/internal/testing/testenv"
	"gasket/internal/weights/hub"
)

const weightsName = "m.gguf"

var weights = bytes.Repeat([]byte("0123456789"), 100)

type fixture struct {
	*hubtest.Hub
	client *hub.Client
	blob   string
}

func setUp(t *testing.T) fixture {
	server := hubtest.Start(t, hubtest.Files{weightsName: weights})
	client := server.Client(t)
	return fixture{server, client, filepath.Join(client.Repo(hubtest.Repo).Blobs(), server.Digest(weightsName))}
}

// onDownload has answer deal with the first requests for the weights.
func (f fixture) onDownload(times int64, answer http.HandlerFunc) {
	var count atomic.Int64
	f.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if path.Base(r.URL.Path) != weightsName || count.Add(1) > times {
			return false
		}
		answer(w, r)
		return true
	})
}

// downloads returns the offset that each request for the weights started from.
func (f fixture) downloads() []int {
	var offsets []int
	for _, request := range f.Requests() {
		if rest, ok := strings.CutPrefix(request, weightsName); ok {
			offsets = append(offsets, offsetOf(rest))
		}
	}
	return offsets
}

func offsetOf(byteRange string) int {
	n, _ := strconv.Atoi(strings.Trim(byteRange, " bytes=-"))
	return n
}

func (f fixture) wantWeights(t *testing.T) {
	t.Helper()
	file, err := f.client.GGUF(t.Context(), hubtest.Repo)
	if data, _ := os.ReadFile(file); !bytes.Equal(data, weights) {
		t.Errorf("got %d bytes in %q, %v", len(data), file, err)
	}
}

// sendSome starts a true reply, and sends only n bytes of it.
func sendSome(w http.ResponseWriter, r *http.Request, n int) {
	rest := weights[offsetOf(r.Header.Get("Range")):]
	w.Header().Set("Content-Length", strconv.Itoa(len(rest)))
	if len(rest) < len(weights) {
		w.WriteHeader(http.StatusPartialContent)
	}
	_, _ = w.Write(rest[:min(n, len(rest))])
	_ = http.NewResponseController(w).Flush()
}

func TestDownloadRecovers(t *testing.T) {
	for name, c := range map[string]struct {
		partial, blob []byte
		times         int64
		answer        http.HandlerFunc
		want          []int
	}{
		"an earlier run's start": {partial: weights[:300], want: []int{300}},
		"a wrong start":          {partial: []byte("wrong"), want: []int{5, 0}},
		"an overlong leftover":   {partial: append(slices.Clone(weights), "more"...)},
		"a blob with no link":    {blob: weights},
		"a damaged blob":         {blob: make([]byte, len(weights)), want: []int{0}},
		"a link that keeps dropping": {times: 99, want: []int{0, 150, 300, 450, 600, 750, 900},
			answer: func(w http.ResponseWriter, r *http.Request) { sendSome(w, r, 150) }},
		"a server with no ranges": {partial: weights[:300], times: 1, want: []int{300},
			answer: func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(weights) }},
		"a busy hub": {times: 2, want: []int{0, 0, 0},
			answer: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			if c.partial != nil {
				write(t, f.blob+".incomplete", c.partial)
			}
			if c.blob != nil {
				write(t, f.blob, c.blob)
			}
			f.onDownload(c.times, c.answer)
			f.wantWeights(t)
			if got, left := f.downloads(), listing(filepath.Dir(f.blob)); !slices.Equal(got, c.want) || len(left) != 1 {
				t.Errorf("asked from the offsets %v, want %v; left %q", got, c.want, left)
			}
		})
	}
}

func TestDownloadGivesUpAndLeavesNothingToUse(t *testing.T) {
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		words  string
		tries  int
	}{
		"wrong bytes": {func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, len(weights))) }, "hash", 2},
		"a web page":  {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Log in</html>") }, "hash", 2},
		"an outage":   {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }, "502", 5},
		"a gate": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Error-Code", "GatedRepo")
			w.WriteHeader(http.StatusForbidden)
		}, "accept its terms", 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			f.onDownload(99, c.answer)
			_, err := f.client.GGUF(t.Context(), hubtest.Repo)
			wantError(t, err, c.words)
			if got, left := f.downloads(), listing(filepath.Dir(f.blob)); len(got) != c.tries || len(left) > 0 {
				t.Errorf("tried %d times, and left %q", len(got), left)
			}
		})
	}
}

func TestWaitsAsLongAsTheHubAsks(t *testing.T) {
	for name, c := range map[string]struct {
		status                int
		rateLimit, retryAfter string
		logged, error         string
	}{
		"a spent quota":      {status: 429, rateLimit: `"api";r=0;t=55`, logged: "for=56s", error: "canceled"},
		"the later of two":   {status: 429, rateLimit: `"pages";r=9;t=280, "api"; r=0; t=200`, retryAfter: "3", logged: "for=3m21s", error: "canceled"},
		"Retry-After":        {status: 503, retryAfter: "90", logged: "for=1m30s", error: "canceled"},
		"too long a wait":    {status: 429, rateLimit: `"api";r=0;t=3599`, error: "try again in 1h0m0s"},
		"a quota with room":  {status: 429, rateLimit: `"api";r=10;t=55`, error: "after 5 tries"},
		"another cause":      {status: 502, rateLimit: `"api";r=0;t=55`, error: "after 5 tries"},
		"unreadable headers": {status: 429, rateLimit: "r=0;t=soon", retryAfter: "-4", error: "after 5 tries"},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var log strings.Builder
			f.client.Log = slog.New(slog.NewTextHandler(io.MultiWriter(&log, onWrite(cancel)), nil))
			f.onDownload(99, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("RateLimit", c.rateLimit)
				w.Header().Set("Retry-After", c.retryAfter)
				w.WriteHeader(c.status)
			})
			_, err := f.client.GGUF(ctx, hubtest.Repo)
			wantError(t, err, c.error)
			if !strings.Contains(log.String(), c.logged) {
				t.Errorf("logged %q, want %q", &log, c.logged)
			}
		})
	}
}

func TestImplicitTokenCanBeSwitchedOff(t *testing.T) {
	f := setUp(t)
	f.onDownload(99, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = w.Write(weights)
	})
	for name, value := range map[string]string{"HF_ENDPOINT": f.URL, "HF_HUB_CACHE": f.client.Cache, "HF_HUB_OFFLINE": "0", "HF_TOKEN": "hf_secret"} {
		t.Setenv(name, value)
	}
	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
	_, err := hub.FromEnv(nil).GGUF(t.Context(), hubtest.Repo)
	wantError(t, err, "unset HF_HUB_DISABLE_IMPLICIT_TOKEN")

	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "0")
	f.client = hub.FromEnv(nil)
	f.wantWeights(t)
}

func TestSilenceEndsATry(t *testing.T) {
	f := setUp(t)
	f.client.Timeout = 10 * time.Millisecond
	f.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	})
	_, err := f.client.GGUF(t.Context(), hubtest.Repo)
	wantError(t, err, "no answer for 10ms")
}

func TestInterruptedDownloadResumes(t *testing.T) {
	f := setUp(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	f.onDownload(2, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") == "" {
			sendSome(w, r, 400)
		} else {
			interrupt()
			<-r.Context().Done()
		}
	})
	if _, err := f.client.GGUF(ctx, hubtest.Repo); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	f.Requests()
	f.wantWeights(t)
	if got := f.downloads(); !slices.Equal(got, []int{400}) {
		t.Errorf("asked from the offsets %v", got)
	}
}

// Each call opens the lock file for itself, so calls exclude each other just as processes do.
func TestConcurrentCallsDownloadOnce(t *testing.T) {
	f := setUp(t)
	var calls sync.WaitGroup
	for range 6 {
		calls.Go(func() { f.wantWeights(t) })
	}
	calls.Wait()
	if got := f.downloads(); len(got) != 1 {
		t.Errorf("downloaded %d times", len(got))
	}
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestWeWaitForHuggingFacesDownload(t *testing.T) {
	t.Parallel()
	hf := testenv.Path(t, "python/bin/hf")
	f := setUp(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// The only line that the client logs says that it waits.
	f.client.Log = slog.New(slog.NewTextHandler(onWrite(cancel), nil))
	var tried atomic.Bool
	f.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet && path.Base(r.URL.Path) == weightsName && !tried.Swap(true) {
			if _, err := f.client.GGUF(ctx, hubtest.Repo); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), ".lock") {
				t.Errorf("while Python held the lock: %v", err)
			}
		}
		return false
	})
	f.Run(t, f.client.Cache, hf, "download", hubtest.Repo, weightsName)
	if !tried.Load() {
		t.Error("Python downloaded nothing")
	}
	f.wantWeights(t)
}

func TestTokenStaysWithTheHub(t *testing.T) {
	f := setUp(t)
	f.client.Token = "hf_secret"
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "" {
			t.Errorf("the storage host got %q", got)
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(weights))
	}))
	defer storage.Close()
	f.onDownload(99, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer hf_secret":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path != "/renamed/"+weightsName:
			http.Redirect(w, r, "/renamed/"+weightsName, http.StatusTemporaryRedirect)
		default:
			http.Redirect(w, r, storage.URL+"/signed", http.StatusFound)
		}
	})
	write(t, f.blob+".incomplete", weights[:10])
	f.wantWeights(t)
}

func TestListingsThatCannotBeTakenAtTheirWord(t *testing.T) {
	list := func(f fixture, reply string) {
		f.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.Contains(r.URL.Path, "/tree/") {
				return false
			}
			fmt.Fprint(w, reply)
			return true
		})
	}
	f := setUp(t)
	for reply, words := range map[string]string{
		`[{"type":"file","path":"../../m.gguf","size":1}]`: "outside the repository",
		`<html>Log in</html>`:                              "HF_ENDPOINT",
	} {
		list(f, reply)
		_, err := f.client.GGUF(t.Context(), hubtest.Repo)
		wantError(t, err, words)
	}
	list(f, `[{"type":"file","path":"m.gguf","size":1000,"oid":"x","lfs":{"oid":"********"}}]`)
	f.wantWeights(t)
	if _, err := os.Stat(f.blob); err != nil {
		t.Errorf("with its hash hidden, the blob is misnamed: %v", err)
	}
}

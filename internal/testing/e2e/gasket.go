// Package e2e runs the gasket binary in front of scripted and real engines, as an operator would.
package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"gasket/internal/testing/testenv"
)

var binaryDir string

// Main runs a package's tests and removes the binary that they built.
func Main(m *testing.M) {
	code := m.Run()
	if binaryDir != "" {
		_ = os.RemoveAll(binaryDir)
	}
	os.Exit(code)
}

var build = sync.OnceValues(func() (path string, err error) {
	if binaryDir, err = os.MkdirTemp("", "gasket-e2e"); err != nil {
		return "", err
	}
	path = filepath.Join(binaryDir, "gasket")
	return path, compile(path)
})

func compile(path string, flags ...string) error {
	args := append([]string{"build", "-o", path}, flags...)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, "gasket/cmd/gasket")...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

// Patched builds a gasket with other files at some paths of its source, or with none where the file is "", so that the product needs no hook for a test.
func Patched(tb testing.TB, files map[string]string) string {
	tb.Helper()
	overlay, binary := filepath.Join(tb.TempDir(), "overlay.json"), filepath.Join(tb.TempDir(), "gasket")
	text, _ := json.Marshal(struct{ Replace map[string]string }{files}) // Paths cannot fail.
	if err := os.WriteFile(overlay, text, 0o600); err != nil {
		tb.Fatal(err)
	}
	if err := compile(binary, "-overlay", overlay, "-ldflags=-w"); err != nil {
		tb.Fatal(err)
	}
	return binary
}

// Binary returns the path of gasket, built once, and with the race detector if the tests have it.
func Binary(tb testing.TB) string {
	tb.Helper()
	path, err := build()
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// Gasket is a running gasket serve.
type Gasket struct {
	// URL has no /v1.
	URL     string
	Process *os.Process

	tb     testing.TB
	log    lockedBuffer
	exited chan struct{}
	err    error
	waited bool
}

type lockedBuffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

// Launch starts gasket serve on a free port, and does not wait for an engine.
// When the test ends it is stopped, and must exit cleanly.
func Launch(tb testing.TB, flags ...string) *Gasket {
	tb.Helper()
	return launch(tb, Binary(tb), flags)
}

func launch(tb testing.TB, binary string, flags []string) *Gasket {
	tb.Helper()
	g := &Gasket{tb: tb, exited: make(chan struct{})}
	command := exec.Command(binary, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	command.Env = append(os.Environ(), "HF_HUB_OFFLINE=1", "GORACE=atexit_sleep_ms=0")
	command.Stderr = &g.log
	if err := command.Start(); err != nil {
		tb.Fatal(err)
	}
	g.Process = command.Process
	go func() {
		g.err = command.Wait()
		close(g.exited)
	}()
	tb.Cleanup(g.stop)
	listening := regexp.MustCompile(`listening.*(https?://[0-9.:]+)`)
	testenv.Eventually(tb, "gasket to listen", func() bool {
		exited := g.hasExited()
		if match := listening.FindStringSubmatch(g.Log()); match != nil {
			g.URL = match[1]
		}
		return g.URL != "" || exited
	})
	return g
}

// Serve is Launch, and waits until a request could be served.
func Serve(tb testing.TB, flags ...string) *Gasket {
	tb.Helper()
	g := Launch(tb, flags...)
	g.WaitForHealth(http.StatusOK)
	return g
}

// WaitForHealth waits until /health has that status.
func (g *Gasket) WaitForHealth(status int) {
	g.tb.Helper()
	testenv.Eventually(g.tb, fmt.Sprintf("/health to be %d", status), func() bool {
		if g.hasExited() {
			g.tb.Fatalf("gasket exited: %v", g.err)
		}
		got, _ := g.Get("/health")
		return got == status
	})
}

func (g *Gasket) hasExited() bool {
	select {
	case <-g.exited:
		return true
	default:
		return false
	}
}

// Wait waits for gasket to exit, and returns its exit code.
func (g *Gasket) Wait() int {
	g.tb.Helper()
	g.waited = true
	testenv.Eventually(g.tb, "gasket to exit", g.hasExited)
	if exit, ok := errors.AsType[*exec.ExitError](g.err); ok {
		return exit.ExitCode()
	}
	return 0
}

func (g *Gasket) stop() {
	defer func() { _ = g.Process.Kill() }()
	if !g.waited {
		_ = g.Process.Signal(syscall.SIGTERM)
		if code := g.Wait(); code != 0 {
			g.tb.Errorf("gasket exited with %d", code)
		}
	}
	log := g.Log()
	if strings.Contains(log, "panic") {
		g.tb.Error("gasket panicked")
	}
	if g.tb.Failed() {
		g.tb.Logf("the end of gasket's log:\n%s", log[max(0, len(log)-3000):])
	}
}

// Log returns all that gasket has logged.
func (g *Gasket) Log() string {
	g.log.mu.Lock()
	defer g.log.mu.Unlock()
	return g.log.data.String()
}

// Get returns the status and body of a route, or 0 and the error.
func (g *Gasket) Get(path string) (int, string) {
	response, err := client.Get(g.URL + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

// Metric adds up the series of that name whose labels hold all of the given text, such as `reason="bad_name"`.
func (g *Gasket) Metric(name string, labels ...string) (sum float64) {
	_, page := g.Get("/metrics")
	for line := range strings.Lines(page) {
		series, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		base, _, _ := strings.Cut(series, "{")
		if base == name && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(series, label) }) {
			n, _ := strconv.ParseFloat(value, 64)
			sum += n
		}
	}
	return sum
}

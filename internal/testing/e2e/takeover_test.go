package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

// socketFlag names a path that is short enough for a socket, as one from TempDir may not be.
func socketFlag(t *testing.T) string {
	dir, err := os.MkdirTemp("", "gasket")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return "--takeover-socket=" + filepath.Join(dir, "s")
}

func TestTakeOversUnderLoadLoseNoRequest(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("engine: " + s.engine(enginetest.Config{}).URL)
	flags := s.flags(socketFlag(t))
	g := Launch(t, flags...)
	g.awaitLogLine(t, "engine is ready")
	testenv.Eventually(t, "a reply", func() bool { return g.request(t, "/health", "", "Connection", "close").StatusCode == http.StatusOK })
	load := startTraffic(t, g.URL)
	for range 3 {
		next := Launch(t, flags...)
		apitest.Equal(t, next.URL, g.URL)
		apitest.Equal(t, g.Wait(), 0)
		load.flow()
		g = next
	}
	load.end()
	t.Log(load.served.Load(), "requests")
}

func TestThePortStaysUntilASuccessorIsReady(t *testing.T) {
	t.Parallel()
	s, socket := newSite(t), socketFlag(t)
	script, resume := pausedAnswer()
	s.write("keep-alive: 20ms")
	old := Serve(t, s.flags(socket, "--engine", s.engine(enginetest.Config{Script: script, Name: "old"}).URL)...)
	stream := old.request(t, "/v1/chat/completions", Body("Colour?", Streamed), "Connection", "close")
	servedBy := func(name string) {
		t.Helper()
		old.request(t, "/v1/models", "", "Connection", "close").want(http.StatusOK, `"id":"`+name+`"`)
	}

	engine := s.engine(enginetest.Config{Name: "new"})
	engine.Kill()
	doomed := Launch(t, s.flags(socket, "--engine", engine.URL)...)
	doomed.awaitLogLine(t, "waiting for engine")
	for range 10 {
		servedBy("old")
	}
	_ = doomed.Process.Signal(syscall.SIGKILL)
	doomed.Wait()
	Launch(t, s.flags(socket, "--engine", engine.URL, "--listen", "127.0.0.2:0")...).wantFailure(t, "and not on 127.0.0.2")

	Launch(t, s.flags(socket, "--engine", engine.URL)...)
	servedBy("old")
	if err := engine.Restart(); err != nil {
		t.Fatal(err)
	}
	old.awaitLogLine(t, "has taken over the port")
	servedBy("new")
	resume()
	apitest.Lacks(t, stream.want(http.StatusOK, "[DONE]"), `"error"`)
	apitest.Equal(t, old.Wait(), 0)
}

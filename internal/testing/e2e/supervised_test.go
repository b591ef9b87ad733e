package e2e

import (
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gasket/internal/testing/testenv"
)

// serveSupervised has gasket run the real llama-server on an installed model.
func serveSupervised(t *testing.T, model string) *Gasket {
	return Serve(t, "--model", testenv.GGUF(t, model), "--llama-server", testenv.LlamaServer(t),
		"--", "-c", "512", "-np", "1", "-t", "1", "--no-warmup")
}

// llamaServerPID waits for that start of the child, counted from 0.
func (g *Gasket) llamaServerPID(t *testing.T, start int) int {
	var starts [][]string
	testenv.Eventually(t, "llama-server to be up", func() bool {
		starts = regexp.MustCompile(`llama-server is up" pid=(\d+)\n`).FindAllStringSubmatch(g.Log(), -1)
		return len(starts) > start
	})
	pid, err := strconv.Atoi(starts[start][1])
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

func TestOfficialSDKGetsAnAnswerFromASupervisedModel(t *testing.T) {
	python, g := testenv.Python(t), serveSupervised(t, testenv.Granite)
	command := exec.CommandContext(t.Context(), python, "testdata/ask.py", g.URL)
	command.Env, command.Stderr = []string{"HOME=" + t.TempDir(), "LANG=C.UTF-8"}, t.Output()
	output, err := command.Output()
	const want = "granite-4.0-350m.gguf|The capital of France is Paris.|stop|8\n"
	if err != nil || string(output) != want+want {
		t.Errorf("whole, then streamed:\n%s%v", output, err)
	}

	pid := g.llamaServerPID(t, 0)
	if err := g.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if code := g.Wait(); code != 0 || syscall.Kill(pid, 0) == nil {
		t.Errorf("gasket exited with %d, or left llama-server running", code)
	}
}

func TestASupervisedServerIsRestartedAndDiesWithGasket(t *testing.T) {
	g := serveSupervised(t, "smollm2-135m") // It is loaded twice, and only has to answer.
	if err := syscall.Kill(g.llamaServerPID(t, 0), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	g.llamaServerPID(t, 1)
	testenv.Eventually(t, "an answer", func() bool {
		got := g.Chat(Body("Say hi.", `"max_tokens":1`, `"temperature":0`))
		if got.Status != http.StatusServiceUnavailable && got.Content != "Hello" {
			t.Fatalf("got %+v", got)
		}
		return got.Status == http.StatusOK
	})

	_, url, _ := strings.Cut(regexp.MustCompile(`starting llama-server.*`).FindString(g.Log()), "url=http://")
	// The connection shows the child's death even where nothing reaps orphans.
	listens := func() bool {
		connection, err := net.Dial("tcp", url)
		return err == nil && connection.Close() == nil
	}
	if !listens() {
		t.Fatalf("llama-server is not at %q", url)
	}
	if err := g.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	g.Wait()
	testenv.Eventually(t, "llama-server to go", func() bool { return !listens() })
}

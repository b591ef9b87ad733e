package bench_test

import (
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"gasket/internal/gateway/engine/supervise"
	"gasket/internal/ops/bench/data"
	"gasket/internal/ops/bench/result"
	"gasket/internal/ops/client"
	"gasket/internal/testing/testenv"
)

// realEngine runs llama-server on one thread, which leaves the clients a core.
func realEngine(b *testing.B) *supervise.Server {
	b.Helper()
	server, err := supervise.New(supervise.Config{
		Program: testenv.LlamaServer(b), Model: testenv.Path(b, "gguf/smollm2-135m.gguf"),
		Args: []string{"-t", "1", "-c", "2048", "-np", "1", "--cache-ram", "0"},
	})
	if err != nil {
		b.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Run(b.Context()) }()
	b.Cleanup(func() {
		if err := <-ended; err != nil {
			b.Error(err)
		}
	})
	c, _ := client.New(server.URL, server.Key)
	for c.Send(b.Context(), &client.Request{Messages: client.Ask("hi"), MaxTokens: 1}).Err != nil {
		if len(ended) > 0 {
			b.Fatal("llama-server did not start")
		}
		time.Sleep(100 * time.Millisecond)
	}
	return server
}

// sweepValues runs either tool, and adds each figure's values to those found so far. The two name their figures alike.
func sweepValues(b *testing.B, found map[string][]float64, line []string) {
	b.Helper()
	folder := b.TempDir()
	saved := filepath.Join(folder, "result.json")
	command := exec.Command(line[0], append(line[1:], "--format", "json", "--save-result", saved)...)
	command.Env = append(os.Environ(), "HOME="+folder, "HF_HUB_OFFLINE=1", "PYTHONPATH="+testenv.Path(b, "llama-benchy"))
	if output, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	var file struct {
		result.Target
		Targets []result.Target `json:"targets"`
	}
	data, _ := os.ReadFile(saved)
	if err := json.Unmarshal(data, &file); err != nil {
		b.Fatal(err)
	}
	for _, test := range append(file.Targets, file.Target)[0].Tests {
		pp, tg := test.Names(false)
		for name, figure := range map[string]*result.Figure{
			pp + " t/s": test.Prefill, pp + " ttfr": test.TTFR, pp + " est_ppt": test.EstPPT, pp + " e2e_ttft": test.TTFT,
			tg + " t/s": test.Decode, tg + " peak": test.Peak,
		} {
			if figure != nil {
				found[name] = append(found[name], figure.Sorted()...)
			}
		}
	}
}

// BenchmarkBenchy gives both tools the same flags, book and engine, in turns.
func BenchmarkBenchy(b *testing.B) {
	const rounds = 4
	engine := realEngine(b)
	book := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, data.Corpus{}.Passage(rand.New(rand.NewPCG(1, 1)), 200_000))
	}))
	defer book.Close()
	flags := append(strings.Fields("--model smollm2-135m --pp 256 --tg 32 --exact-tg --depth 0 256 --runs 2 --no-warmup --no-cache --skip-coherence"),
		"--base-url", engine.URL+"/v1", "--api-key", engine.Key, "--book-url", book.URL, "--tokenizer", testenv.Path(b, "smollm2-135m/tokenizer.json"))
	tools := [2][]string{{"../../../bin/gasket", "bench", "sweep"}, {testenv.Python(b), "-m", "llama_benchy"}}
	found := [2]map[string][]float64{{}, {}}
	for round := range rounds {
		for _, i := range []int{round % 2, 1 - round%2} {
			sweepValues(b, found[i], slices.Concat(tools[i], flags))
		}
	}
	b.ReportMetric(0, "ns/op")
	fmt.Println("| Figure | `gasket bench sweep` | llama-benchy | Ratio | Within their spread |\n|---|--:|--:|--:|---|")
	for _, name := range slices.Sorted(maps.Keys(found[1])) {
		ours, theirs := found[0][name], found[1][name]
		if len(ours) == 0 {
			b.Errorf("%s is withheld in every run: the machine is too busy", name)
			continue
		}
		agree := math.Abs(result.Mean(ours)-result.Mean(theirs)) <= result.Deviation(ours)+result.Deviation(theirs)
		fmt.Printf("| %s | %.1f ± %.1f | %.1f ± %.1f | %.2f | %v |\n", name,
			result.Mean(ours), result.Deviation(ours), result.Mean(theirs), result.Deviation(theirs), result.Mean(ours)/result.Mean(theirs), agree)
	}
}

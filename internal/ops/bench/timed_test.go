// Package bench_test times the built command on the real clock: make bench-accuracy bench-streams bench-benchy.
package bench_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gasket/internal/ops/bench/result"
	"gasket/internal/testing/clienttest"
)

// measure runs gasket bench on one core, and returns its result and the CPU time that it took.
func measure(b *testing.B, server http.Handler, args ...string) (result.Target, time.Duration) {
	b.Helper()
	listening := httptest.NewServer(server)
	defer listening.Close()
	command := exec.Command("../../../bin/gasket", append(append([]string{"bench"}, args...), "--base-url", listening.URL, "--format", "json")...)
	command.Env = append(os.Environ(), "GOMAXPROCS=1")
	var out, complaints bytes.Buffer
	command.Stdout, command.Stderr = &out, &complaints
	failure := command.Run()
	r, err := result.Read(&out)
	if err != nil {
		b.Fatalf("%v, %v: %s", failure, err, &complaints)
	}
	b.ReportMetric(0, "ns/op")
	return r.Targets[0], command.ProcessState.UserTime() + command.ProcessState.SystemTime()
}

// report gives a figure over the truth. It fails if that is over 5% off and the figure's verdict did not warn of it.
func report(b *testing.B, name string, figure *result.Figure, truth float64) {
	b.Helper()
	if figure.Verdict != result.Valid {
		b.Logf("%s is %s: %s", name, figure.Verdict, strings.Join(figure.Reasons, "; "))
	}
	if figure.Mean == nil {
		return
	}
	b.ReportMetric(*figure.Mean/truth, name+"/truth")
	if figure.Verdict == result.Valid && math.Abs(*figure.Mean/truth-1) > 0.05 {
		b.Errorf("%s is %.2f, and the truth %.2f", name, *figure.Mean, truth)
	}
}

func prompts(b *testing.B, count, words int) string {
	b.Helper()
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, "{\"prompt\": %q}\n", strings.Repeat(fmt.Sprint(i, " "), words))
	}
	path := filepath.Join(b.TempDir(), "prompts.jsonl")
	if err := os.WriteFile(path, []byte(lines.String()), 0o644); err != nil {
		b.Fatal(err)
	}
	return path
}

func knownServer() *clienttest.Server {
	return &clienttest.Server{Latency: 10 * time.Millisecond, PrefillRate: 4000, DecodeRate: 50}
}

func BenchmarkAccuracy(b *testing.B) {
	// A figure that is withheld has not been shown to be accurate.
	check := func(b *testing.B, name string, figure *result.Figure, truth float64) {
		b.Helper()
		if report(b, name, figure, truth); figure.Mean == nil {
			b.Fail()
		}
	}
	for _, shape := range [][2]string{{"cold", "--depth 0"}, {"deep", "--depth 4096"}, {"cached", "--depth 4096 --enable-prefix-caching"}} {
		b.Run("sweep-"+shape[0], func(b *testing.B) {
			target, _ := measure(b, knownServer(), strings.Fields("sweep --concurrency 4 "+shape[1])...)
			test := target.Tests[len(target.Tests)-1]
			check(b, "pp", test.PrefillRequest, 4000)
			check(b, "tg", test.DecodeRequest, 50)
			check(b, "tg-total", test.Decode, 200)
		})
	}
	b.Run("load", func(b *testing.B) {
		// With its template and mark, a prompt has 2,000 tokens.
		target, _ := measure(b, knownServer(), "load", "--dataset", prompts(b, 96, 1994), "--max-tokens", "101")
		const firstToken, whole = 510, 2510
		check(b, "ttft", target.Load.TTFT, firstToken)
		check(b, "tpot", target.Load.TPOT, 20)
		check(b, "output", target.Load.OutputRate, 32*101*1000.0/whole)
	})
}

// pacedServer costs little beside its writes, so that one core can feed a thousand streams. It times its own replies,
// which are the truth even on a machine too busy to keep the pace.
type pacedServer struct {
	clienttest.Server
	mu      sync.Mutex
	replies []float64
}

const streamTokens, streamPace = 1001, 20 * time.Millisecond

func (s *pacedServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	body, _ := io.ReadAll(r.Body)
	if !bytes.Contains(body, fmt.Append(nil, `"max_tokens":`, streamTokens)) {
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.Server.ServeHTTP(w, r)
		return
	}
	const head = `data: {"id":"chatcmpl-8f3b2c1d9e7a4b60","object":"chat.completion.chunk","created":1798196716,"model":"scripted","choices":[{"index":0,`
	chunk := []byte(head + `"delta":{"content":" word"},"logprobs":null,"finish_reason":null,"token_ids":[3492]}]}` + "\n\n")
	w.Header().Set("Content-Type", "text/event-stream")
	for i := range time.Duration(streamTokens) {
		time.Sleep(time.Until(start.Add(time.Second + i*streamPace)))
		_, _ = w.Write(chunk)
		_ = http.NewResponseController(w).Flush()
	}
	fmt.Fprint(w, head, `"delta":{},"finish_reason":"length"}]}`, "\n\ndata: [DONE]\n\n")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies = append(s.replies, time.Since(start).Seconds()*1000)
}

func BenchmarkStreams(b *testing.B) {
	const streams, seconds = 1000, 20
	server := &pacedServer{}
	target, cpu := measure(b, server,
		"load", "--dataset", prompts(b, streams, 4), "--concurrency", fmt.Sprint(streams), "--max-tokens", fmt.Sprint(streamTokens))
	if target.Load.OutputTokens != streams*streamTokens {
		b.Fatalf("%d tokens came: %+v", target.Load.OutputTokens, target.Load.Errors)
	}
	whole := result.Mean(server.replies)
	if whole > 1.05*(seconds+1)*1000 {
		b.Errorf("the server could not keep its pace, and took %.0f ms a reply: the machine is too busy", whole)
	} else {
		report(b, "tpot", target.Load.TPOT, 20)
	}
	report(b, "e2el", target.Load.E2EL, whole)
	b.Logf("the client took %.2f of a core, and ran %.0f ms late", cpu.Seconds()/seconds, target.Load.ClientLagMS)
}

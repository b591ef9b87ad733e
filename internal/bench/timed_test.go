// Package bench_test times the built command on the real clock: make bench-accuracy bench-streams bench-benchy.
package bench_test

import (
	"bytes"
	"fmt"
	"math"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gasket/internal/bench/result"
	"gasket/internal/client/clienttest"
)

// measure runs gasket bench on one core, and returns its result and the CPU time that it took.
func measure(b *testing.B, server *clienttest.Server, args ...string) (result.Target, time.Duration) {
	b.Helper()
	listening := httptest.NewServer(server)
	defer listening.Close()
	command := exec.Command("../../bin/gasket", append(append([]string{"bench"}, args...), "--base-url", listening.URL, "--format", "json")...)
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
	for name, shape := range map[string][]string{"cold": {"--depth", "0"}, "deep": {"--depth", "4096"}, "cached": {"--depth", "4096", "--enable-prefix-caching"}} {
		b.Run("sweep-"+name, func(b *testing.B) {
			target, _ := measure(b, knownServer(), append([]string{"sweep", "--concurrency", "4"}, shape...)...)
			test := target.Tests[len(target.Tests)-1]
			report(b, "pp", test.PrefillRequest, 4000)
			report(b, "tg", test.DecodeRequest, 50)
			report(b, "tg-total", test.Decode, 200)
		})
	}
	b.Run("load", func(b *testing.B) {
		// With its template and mark, a prompt has 2,000 tokens.
		target, _ := measure(b, knownServer(), "load", "--dataset", prompts(b, 96, 1994), "--max-tokens", "101")
		const firstToken, whole = 510, 2510
		report(b, "ttft", target.Load.TTFT, firstToken)
		report(b, "tpot", target.Load.TPOT, 20)
		report(b, "output", target.Load.OutputRate, 32*101*1000.0/whole)
	})
}

func BenchmarkStreams(b *testing.B) {
	const streams, tokens = 1000, 1001
	target, cpu := measure(b, &clienttest.Server{PrefillRate: 10, DecodeRate: 50, Faults: []clienttest.Fault{clienttest.NoCache}},
		"load", "--dataset", prompts(b, streams, 4), "--concurrency", fmt.Sprint(streams), "--max-tokens", fmt.Sprint(tokens))
	if target.Load.Completed != streams {
		b.Fatalf("%d streams completed: %+v", target.Load.Completed, target.Load.Errors)
	}
	report(b, "tpot", target.Load.TPOT, 20)
	report(b, "e2el", target.Load.E2EL, 21000)
	b.ReportMetric(cpu.Seconds()/20, "cores")
	b.ReportMetric(target.Load.ClientLagMS, "lag-ms")
}

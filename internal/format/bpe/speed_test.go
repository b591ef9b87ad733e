//go:build unix

package bpe_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"gasket/internal/format/bpe"
	"gasket/internal/format/origin"
	"gasket/internal/testing/perf"
	"gasket/internal/testing/testenv"
	"gasket/internal/testing/tokenizertest"
)

var measured = []string{"gptoss", "deepseek_v4", "qwen3", "gemma4"}

// cpuSeconds counts the whole process, garbage collection included, and not the machine's other work.
func cpuSeconds(work func()) float64 {
	now := func() float64 {
		var usage syscall.Rusage
		must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
	}
	runtime.GC()
	start := now()
	work()
	return now() - start
}

func heapMB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

// sourceTexts returns about 4 MB of Python's standard library, in texts of about 270 KB.
func sourceTexts(b *testing.B) (texts []string, megabytes float64) {
	library := must(exec.CommandContext(b.Context(), testenv.Python(b), "-c", "import os; print(os.path.dirname(os.__file__), end='')").Output())
	var text []byte
	for _, path := range must(filepath.Glob(filepath.Join(string(library), "*.py"))) {
		if source := must(os.ReadFile(path)); utf8.Valid(source) {
			text = append(text, source...)
		}
		if len(text) >= 250_000 {
			texts, megabytes, text = append(texts, string(text)), megabytes+float64(len(text))/1e6, nil
		}
	}
	return texts, megabytes
}

// BenchmarkUnseenText gives a newly loaded tokenizer each text once, on each side, and reports the median of seven rounds.
func BenchmarkUnseenText(b *testing.B) {
	type round struct{ ours, theirs, load, theirLoad, heldMB float64 }
	texts, megabytes := sourceTexts(b)
	for _, name := range measured {
		path := testenv.Path(b, "tokenizers/"+name+"/tokenizer.json")
		var rounds []round
		for range 7 {
			var tok *bpe.Tokenizer
			before := heapMB()
			load := cpuSeconds(func() { tok = must(bpe.FromJSON(must(os.ReadFile(path)))) })
			held := heapMB() - before
			encode := cpuSeconds(func() {
				var ids []int32
				for _, text := range texts {
					ids = tok.Encode(ids[:0], origin.Text{String: text})
				}
			})
			theirs := parse[map[string]float64](askOracle(b, "speed", oracleRequest{Path: path, Texts: texts}))
			rounds = append(rounds, round{megabytes / encode, megabytes / theirs["encode"], load, theirs["load"], held})
		}
		slices.SortFunc(rounds, func(x, y round) int { return cmp.Compare(x.ours/x.theirs, y.ours/y.theirs) })
		r := rounds[len(rounds)/2]
		perf.Report("Tokenizer, times as fast as tokenizers, "+name, r.ours/r.theirs, "", ">= 1.1", r.ours >= 1.1*r.theirs,
			"gasket %.1f MB/s, tokenizers %.1f; loads in %.2f s against %.2f, holds %.0f MB", r.ours, r.theirs, r.load, r.theirLoad, r.heldMB)
	}
}

// BenchmarkOneCharacter reports the cost of a byte in a run of 1 MB over that in runs of 64 KB. Linear is 1, and quadratic 16.
func BenchmarkOneCharacter(b *testing.B) {
	for _, name := range measured {
		tok := tokenizertest.Real(b, name)
		var long, short, slowest float64
		for _, character := range []string{"a", "A", " ", "\n", "=", "7", "中", "\u0301"} {
			run := strings.Repeat(character, 1<<20/len(character))
			seconds := cpuSeconds(func() { tok.EncodePlain(run) })
			long, slowest = long+seconds, max(slowest, seconds)
			short += cpuSeconds(func() {
				for range 16 {
					tok.EncodePlain(run[:len(run)/16])
				}
			})
		}
		perf.Report("One character, a byte of 1 MB over one of 64 KB, "+name, long/short, "", "<= 1.2", long/short <= 1.2, "the slowest 1 MB took %.2f s", slowest)
	}
}

// BenchmarkRepeatedHistory encodes about 60,000 tokens in 120 messages again and again.
func BenchmarkRepeatedHistory(b *testing.B) {
	texts, _ := sourceTexts(b)
	var history origin.Builder
	for message := range slices.Chunk([]byte(texts[0][:250_000]), 2100) {
		history.Trusted("<|start|>user<|message|>")
		history.Untrusted(string(message))
		history.Trusted("<|end|>")
	}
	text, tok := history.Text(), tokenizertest.Real(b, "gptoss")
	run := func(name string, encode func([]int32, origin.Text) []int32) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			ids := encode(nil, text)
			for b.Loop() {
				ids = encode(ids[:0], text)
			}
			b.ReportMetric(float64(len(ids)), "tokens")
		})
	}
	run("uncached", tok.Encode)
	run("cached", bpe.NewCache(tok, 1<<20).Encode)
}

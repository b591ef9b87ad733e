//go:build unix

// Package parserbench compares gasket's parser with Ollama's on long, well-formed outputs of generated text.
package parserbench

import (
	"bytes"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/ollama/ollama/api"
	"github.com/ollama/ollama/model/parsers"

	"gasket/chat"
	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
	"gasket/internal/testing/parsertest"
	"gasket/internal/testing/perf"
)

// ollamaNames has Ollama's parser for each dialect that it knows.
var ollamaNames = map[string]string{"harmony": "harmony", "qwen3_xml": "qwen3.5"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// workload is an output in pieces of 4 bytes, or more where that would cut a character.
type workload struct {
	parsertest.Case
	options parse.Options
	tools   []api.Tool
	pieces  []string
	bytes   [][]byte
}

func workloads() (all []*workload) {
	for line := range bytes.Lines(must(os.ReadFile("testdata/workloads.jsonl"))) {
		w := new(workload)
		must(0, json.Unmarshal(line, &w.Case))
		must(0, json.Unmarshal(must(json.Marshal(w.Tools)), &w.tools))
		w.options = w.Options(must(spec.Named(w.Dialect)))
		// No parser is shown the stop token.
		for rest := strings.TrimSuffix(w.Output, "<|return|>"); rest != ""; {
			n := min(4, len(rest))
			for n < len(rest) && !utf8.RuneStart(rest[n]) {
				n++
			}
			w.pieces, w.bytes, rest = append(w.pieces, rest[:n]), append(w.bytes, []byte(rest[:n])), rest[n:]
		}
		all = append(all, w)
	}
	return all
}

// gasket parses the workload, and adds the events to folder if there is one.
func (w *workload) gasket(folder *parse.Folder) chat.Finish {
	p := parse.New(w.options)
	for _, piece := range w.bytes {
		p.Feed(piece, false)
		if events := p.Events(); folder != nil {
			folder.Add(events)
		}
	}
	if p.Finish(false); folder != nil {
		folder.Add(p.Events())
	}
	return p.FinishReason()
}

// ollama does the same with Ollama's parser.
func (w *workload) ollama(folder *parse.Folder) {
	p := parsers.ParserForName(ollamaNames[w.Dialect])
	p.Init(w.tools, nil, &api.ThinkValue{Value: true})
	for i, piece := range w.pieces {
		content, reasoning, calls, err := p.Add(piece, i == len(w.pieces)-1)
		if must(0, err); folder == nil {
			continue
		}
		folder.Add([]parse.Event{{Kind: parse.Reasoning, Text: []byte(reasoning)}, {Kind: parse.Content, Text: []byte(content)}})
		for _, call := range calls {
			folder.Add([]parse.Event{{Kind: parse.Call, Name: call.Function.Name, Text: must(json.Marshal(call.Function.Arguments))}})
		}
	}
}

// cost returns the process's CPU nanoseconds and allocations for each piece, over some 500,000 pieces.
func (w *workload) cost(parse func()) (nanoseconds, allocations float64) {
	now := func() (float64, float64) {
		var usage syscall.Rusage
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return float64(usage.Utime.Nano() + usage.Stime.Nano()), float64(stats.Mallocs)
	}
	runs := 500_000 / len(w.pieces)
	start, before := now()
	for range runs {
		parse()
	}
	end, after := now()
	pieces := float64(runs * len(w.pieces))
	return (end - start) / pieces, (after - before) / pieces
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func BenchmarkParsers(b *testing.B) {
	const rounds = 7
	// A server's heap holds a vocabulary. Without as much, the collector would run far more often than it does there.
	ballast := make([]byte, 32<<20)
	defer runtime.KeepAlive(ballast)

	all := workloads()
	ours, theirs, allocations := map[string][]float64{}, map[string][]float64{}, map[string]float64{}
	for _, w := range all {
		var folder, ollamas parse.Folder
		finish := w.gasket(&folder)
		if err := w.Check(folder.Result(finish)); err != nil {
			b.Fatalf("%s: %.300v", w.ID, err)
		}
		if ollamaNames[w.Dialect] != "" {
			w.ollama(&ollamas)
			if err := w.Check(ollamas.Result(finish)); err != nil {
				b.Fatalf("%s, in Ollama: %.300v", w.ID, err)
			}
		}
	}
	for range rounds {
		for _, w := range all {
			spent, allocated := w.cost(func() { w.gasket(nil) })
			ours[w.ID], allocations[w.ID] = append(ours[w.ID], spent), allocated
			if ollamaNames[w.Dialect] != "" {
				spent, _ = w.cost(func() { w.ollama(nil) })
				theirs[w.ID] = append(theirs[w.ID], spent)
			}
		}
	}
	for _, w := range all {
		if theirs[w.ID] != nil {
			gasket, ollama := median(ours[w.ID]), median(theirs[w.ID])
			perf.Report("Parser, times as fast as Ollama's, "+w.ID, ollama/gasket, "", ">= 5", ollama/gasket >= 5, "gasket %.0f ns a piece, Ollama %.0f ns", gasket, ollama)
		}
	}
	for _, w := range all {
		// Only buffers that double are allowed for.
		perf.Report("Parser, allocations for each piece, "+w.ID, allocations[w.ID], "", "~ 0", allocations[w.ID] < 0.02,
			"%.0f for %d pieces", allocations[w.ID]*float64(len(w.pieces)), len(w.pieces))
	}
	long, short := median(ours["dsml-200k"]), median(ours["dsml-20k"])
	perf.Report("Parser, cost of a piece at 200 KB over that at 20 KB", long/short, "", "<= 1.1", long/short <= 1.1, "%.0f ns, %.0f ns", long, short)
}

package perf

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"gasket/chat"
	"gasket/internal/testing/chattest"
	"gasket/internal/testing/e2e"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
)

// BenchmarkStartUp times a process from its start to a healthy /health, and reads its memory there.
func BenchmarkStartUp(b *testing.B) {
	eachFamily(b, func(b *testing.B, f *family) {
		engine, folder := f.rig(b).Engines[0], modeltest.RealFolder(b, f.dialect)
		var seconds, megabytes []float64
		for range 5 {
			start := time.Now()
			g := e2e.Launch(b, "--model", folder, "--engine", engine.URL)
			for status, _ := g.Get("/health"); status != http.StatusOK && time.Since(start) < time.Minute; status, _ = g.Get("/health") {
				time.Sleep(5 * time.Millisecond)
			}
			seconds, megabytes = append(seconds, time.Since(start).Seconds()), append(megabytes, memoryBytes(g.Process, resident)/1e6)
		}
		report("Start-up, "+f.name, median(seconds), "s", 1, "to a healthy /health")
		report("Idle memory, "+f.name, median(megabytes), "MB", 100, "resident")
	})
}

// stalling writes about 250 tokens of reasoning, the last of which is a dagger, and then nothing more.
func stalling(f *family, r *e2e.Rig) enginetest.Script {
	opening, _, _ := strings.Cut(f.answer, "%s")
	output := r.Model.Tokenizer.EncodeString(opening + newAuthor(r.Model.Tokenizer).prose(250) + "†")
	return always(enginetest.Output{IDs: append(output, output...), Fault: enginetest.Stall, FaultAfter: len(output)})
}

// streamKilobytes holds streams open after 250 tokens, which the engine sends as fast as it can, and returns what each adds to the resident memory.
// It measures from the hundredth on, by when the buffers that all requests share have their size.
func streamKilobytes(b *testing.B, f *family, r *e2e.Rig, streams int, body []byte) float64 {
	r.Play(stalling(f, r))
	hold := func(streams int) (bytes float64) {
		for range streams {
			response := must(post(r.URL+chatRoute, body)) //nolint:bodyclose // closed at the end
			b.Cleanup(func() { _ = response.Body.Close() })
			awaitWord(response, "†")
		}
		return memoryBytes(r.Process, resident)
	}
	before := hold(100)
	return (hold(streams) - before) / float64(streams) / 1e3
}

var greeting = []byte(e2e.Body("Hello.", e2e.Streamed))

func BenchmarkOpenStreams(b *testing.B) {
	f := &families[0]
	b.Run("short", func(b *testing.B) {
		const streams = 3000
		report("Memory for each open stream, short prompt", streamKilobytes(b, f, f.rig(b), streams, greeting), "KB", 80,
			"resident, garbage included, %d streams", streams)
	})
	b.Run("agent", func(b *testing.B) {
		const streams = 1200
		// The collector lets garbage grow in proportion to the prompts, which would hide what else a stream holds.
		b.Setenv("GOGC", "5")
		r := f.rig(b)
		history := newAuthor(r.Model.Tokenizer).history(historyTokens)
		r.Play(enginetest.Say(""))
		ids := 4 * float64(r.Chat(string(history)).Usage.Prompt) / 1e3
		report("Memory for each open stream beyond a 60K prompt", streamKilobytes(b, f, r, streams, history)-ids, "KB", 80,
			"resident with GOGC=5, %d streams, less %.0f KB of ids", streams, ids)
	})
}

// BenchmarkTenTimes compares requests with ones of ten times their size. No text comes twice.
func BenchmarkTenTimes(b *testing.B) {
	const small, large = 1, 10
	eachFamily(b, func(b *testing.B, f *family) {
		for _, load := range []struct {
			name  string
			write func(a *author, scale int) (body []byte, argument string)
		}{
			{"600K tokens", func(a *author, scale int) ([]byte, string) { return a.history(scale * historyTokens), "" }},
			{"1,000 tools", func(a *author, scale int) ([]byte, string) { return withTools(a, 100*scale), "" }},
			{"2 MB argument", func(a *author, scale int) ([]byte, string) {
				return withTools(a, 1), a.codeBytes(200_000 * scale)
			}},
		} {
			b.Run(load.name, func(b *testing.B) {
				r := f.rig(b)
				author := newAuthor(r.Model.Tokenizer)
				// Both sizes send as many bytes, so that each pays its share of the collector's work.
				cost := func(scale, turns int) (cpu, allocated float64) {
					for range turns {
						body, argument := load.write(author, scale)
						r.Play(always(enginetest.Output{Text: f.calling("Write it.", argument), PerChunk: 64}))
						bytesBefore := r.Metric(allocatedBytes)
						before := cpuTime(r.Process)
						exchange(b, r.URL+chatRoute, body, `"finish_reason":"tool_calls"`)
						cpu += milliseconds(cpuTime(r.Process)-before) / float64(turns)
						allocated += (r.Metric(allocatedBytes) - bytesBefore) / 1e6 / float64(turns)
					}
					return cpu, allocated
				}
				cost(large, 1)
				const turns = 4
				smallCPU, smallBytes := cost(small, turns*large)
				largeCPU, largeBytes := cost(large, turns)
				what := fmt.Sprintf("%s over a tenth, %s", load.name, f.name)
				report("CPU, "+what, largeCPU/smallCPU, "x", 12, "%.1f ms, %.2f ms", largeCPU, smallCPU)
				report("Memory, "+what, largeBytes/smallBytes, "x", 12, "%.1f MB, %.2f MB allocated; peak resident %.0f MB",
					largeBytes, smallBytes, memoryBytes(r.Process, peakResident)/1e6)
			})
		}
	})
}

const allocatedBytes = "go_memstats_alloc_bytes_total"

func withTools(a *author, n int) []byte {
	return with(chattest.Body(&chat.Request{Tools: a.tools(n), Messages: []chat.Message{{Role: chat.User, Content: "Go on."}}}), e2e.Streamed)
}

package perf

import (
	"flag"
	"fmt"
	"io"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"

	"gasket/internal/testing/e2e"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/jinjatest"
	"gasket/internal/testing/testenv"
)

var samples = flag.Int("samples", 201, "how many first tokens are timed")

// stopwatch times first tokens.
type stopwatch struct {
	// prompt is the engine's latest.
	prompt atomic.Pointer[[]int32]
	step   atomic.Pointer[chan struct{}]
}

// newStopwatch gives the engine a script whose first chunk reaches the first word. The rest waits, or writing it would compete with the clock.
func newStopwatch(f *family, r *e2e.Rig) *stopwatch {
	s, output := new(stopwatch), r.Model.Tokenizer.EncodeString(f.calling("Look", "x"))
	r.Play(func(request enginetest.Request) enginetest.Output {
		s.prompt.Store(&request.Prompt)
		return enginetest.Output{IDs: output, PerChunk: 4, Step: *s.step.Load()}
	})
	return s
}

// wait returns the milliseconds until the first word.
func (s *stopwatch) wait(url string, body []byte) float64 {
	rest := make(chan struct{}, 1)
	rest <- struct{}{}
	s.step.Store(&rest)
	start := time.Now()
	response := must(post(url, body)) //nolint:bodyclose // closed below
	defer response.Body.Close()
	awaitWord(response, "Look")
	elapsed := time.Since(start)
	close(rest)
	must(io.Copy(io.Discard, response.Body))
	return milliseconds(elapsed)
}

// BenchmarkLongFirstToken compares the wait for the first word after 500,000 new tokens, through a gasket on two cores and one on one.
// The engine is a pump, which answers at once: the scripted one takes longer to read such a prompt than gasket does to write it.
func BenchmarkLongFirstToken(b *testing.B) {
	const warming, timed = 6, 15
	eachFamily(b, func(b *testing.B, f *family) {
		var rigs [2]*e2e.Rig
		var pumps [2]*pump
		var waits [2][]float64
		for i := range rigs {
			b.Setenv("GOMAXPROCS", fmt.Sprint(i+1))
			// The warming fills this cache, so that the heap has stopped growing.
			pumps[i], rigs[i] = startPump(b, f, "--prompt-cache-mib", "16")
		}
		author := newAuthor(rigs[0].Model.Tokenizer)
		for range warming + timed {
			history := author.history(500_000)
			for i, r := range rigs {
				runtime.GC() // Otherwise this process's would take a core.
				start := time.Now()
				response := must(post(r.URL+chatRoute, history)) //nolint:bodyclose // closed below
				awaitWord(response, "Look")
				waits[i] = append(waits[i], milliseconds(time.Since(start)))
				must(0, response.Body.Close())
				time.Sleep(50 * time.Millisecond) // An engine that hung up first would be taken for dead.
				must(0, unix.Close(<-pumps[i].arrivals))
			}
		}
		one, two := median(waits[0][warming:]), median(waits[1][warming:])
		report("Delay for 500K new tokens, two cores over one, "+f.name, two/one, "x", 0.65, "%.1f ms against %.1f ms", two, one)
	})
}

// BenchmarkFirstToken compares the wait for a first token through gasket with that from the engine itself, which is given the ids.
func BenchmarkFirstToken(b *testing.B) {
	eachFamily(b, func(b *testing.B, f *family) {
		r := f.rig(b)
		history, watch := newAuthor(r.Model.Tokenizer).history(historyTokens), newStopwatch(f, r)
		watch.wait(r.URL+chatRoute, history)
		leg := legBody(*watch.prompt.Load())

		var through, direct, decoding []float64
		for range *samples {
			through, direct = append(through, watch.wait(r.URL+chatRoute, history)), append(direct, watch.wait(r.Engines[0].URL+legRoute, leg))
		}
		for range *samples {
			decoding = append(decoding, decodingTime(history))
		}
		python := jinjatest.Render(b, []jinjatest.Job{{
			Path: testenv.Path(b, "templates/"+f.template+".jinja"), Tokenizer: testenv.Path(b, "tokenizers/"+f.vocabulary+"/tokenizer.json"),
			Request: history, Repeat: 30,
		}})[0]
		if len(python.IDs) < historyTokens*9/10 {
			b.Fatalf("Python made %d ids: %s", len(python.IDs), python.Error)
		}
		added, inPython := median(through)-median(direct), python.Seconds*1000
		report("Delay before the first token over its allowance, "+f.name, added/max(inPython/5, 2*median(decoding)), "x", 1,
			"added %.2f ms (%.2f less %.2f); Jinja and tokenizers %.2f ms; JSON %.2f ms for %d KB",
			added, median(through), median(direct), inPython, median(decoding), len(history)/1000)
	})
}

// decodingTime is what the project's JSON library takes to read a request into plain structs.
func decodingTime(body []byte) float64 {
	type function struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Arguments   string         `json:"arguments"`
		Parameters  jsontext.Value `json:"parameters"`
	}
	type tool struct {
		ID       string   `json:"id"`
		Function function `json:"function"`
	}
	var request struct {
		Messages []struct {
			Role      string `json:"role"`
			Content   string `json:"content"`
			Reasoning string `json:"reasoning_content"`
			CallID    string `json:"tool_call_id"`
			Calls     []tool `json:"tool_calls"`
		} `json:"messages"`
		Tools []tool `json:"tools"`
	}
	start := time.Now()
	must(0, json.Unmarshal(body, &request))
	return milliseconds(time.Since(start))
}

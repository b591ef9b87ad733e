package perf

import (
	"bytes"
	"flag"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/httpx/sse"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/jinjatest"
	"gasket/internal/testing/testenv"
)

var samples = flag.Int("samples", 201, "how many first tokens are timed")

// BenchmarkFirstToken compares the wait for a first token through gasket with that from the engine itself, which is given the ids.
func BenchmarkFirstToken(b *testing.B) {
	eachFamily(b, func(b *testing.B, f *family) {
		r := f.rig(b)
		author := newAuthor(r.Model.Tokenizer)
		history := author.history(historyTokens)
		output := r.Model.Tokenizer.EncodeString(f.calling("Look", "x"))
		// The first chunk reaches the first word. The rest waits, or writing it would compete with the clock.
		var prompt atomic.Pointer[[]int32]
		var step atomic.Pointer[chan struct{}]
		r.Play(func(request enginetest.Request) enginetest.Output {
			prompt.Store(&request.Prompt)
			return enginetest.Output{IDs: output, PerChunk: 4, Step: *step.Load()}
		})
		wait := func(url string, body []byte) float64 {
			rest := make(chan struct{}, 1)
			rest <- struct{}{}
			step.Store(&rest)
			start := time.Now()
			response, err := post(url, body)
			if err != nil {
				b.Fatal(err)
			}
			defer response.Body.Close()
			events := sse.NewReader(response.Body, 1<<24)
			for begun := false; !begun; {
				begun = bytes.Contains(must(events.Next()).Data, []byte("Look"))
			}
			elapsed := time.Since(start)
			close(rest)
			must(io.Copy(io.Discard, response.Body))
			return milliseconds(elapsed)
		}
		wait(r.URL+chatRoute, history)
		leg := []byte(`{"stream":true,"prompt":` + string(must(json.Marshal(*prompt.Load()))) + "}")

		var through, direct, decoding []float64
		for range *samples {
			through, direct = append(through, wait(r.URL+chatRoute, history)), append(direct, wait(r.Engines[0].URL+legRoute, leg))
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

package run

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/ops/client"
)

// Events writes a sweep's progress as JSON Lines, in the schema that llama-benchy's viewers read.
// A nil Events writes nothing, and a failed write does not stop the sweep.
type Events struct {
	mu       sync.Mutex
	out      io.Writer
	requests atomic.Int64
}

// members are those of one event beside its schema, type and time. Each type has its own.
type members map[string]any

// NewEvents writes the header.
func NewEvents(out io.Writer, version string) *Events {
	e := &Events{out: out}
	e.write("header", members{"llama_benchy_version": version})
	return e
}

// Complete writes the last event, given what stopped the sweep.
func (e *Events) Complete(stopped error) {
	status := "ok"
	if errors.Is(stopped, context.Canceled) {
		status = "interrupted"
	} else if stopped != nil {
		status = "error"
	}
	e.write("bench_complete", members{"status": status})
}

func (e *Events) write(kind string, event members) {
	if e == nil {
		return
	}
	event["schema"], event["type"], event["ts"] = "llama-benchy-progress.v1", kind, float64(time.Now().UnixMicro())/1e6
	line, _ := json.Marshal(event, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	e.mu.Lock()
	defer e.mu.Unlock()
	_, _ = e.out.Write(append(line, '\n'))
}

func (e *Events) latency(latency time.Duration, mode string) {
	e.write("latency_measured", members{"latency_s": latency.Seconds(), "mode": mode})
}

// request announces a request, and returns what announces its chunks and its end. Warm-ups are silent.
func (e *Events) request(t *trial, run int) (observe func(client.Delta, string), end func(*Sample)) {
	if e == nil || run < 0 {
		return nil, func(*Sample) {}
	}
	id := e.requests.Add(1) - 1
	e.write("request_start", members{
		"request_id": id, "model": t.target.Info.Model, "base_url": t.target.Info.URL, "target_label": "", "run_index": run,
		"prompt_size": t.shape.PP, "response_size": t.shape.TG, "context_size": t.shape.Depth, "concurrency": t.shape.Concurrency,
	})
	var responded, spoke bool
	observe = func(d client.Delta, text string) {
		if !responded {
			responded = true
			e.write("request_first_response", members{"request_id": id, "ttfr_s": d.At.Seconds()})
		}
		if text == "" {
			return
		}
		if !spoke {
			spoke = true
			e.write("request_first_token", members{"request_id": id, "ttft_s": d.At.Seconds()})
		}
		e.write("tokens", members{"request_id": id, "count": max(1, d.Tokens), "snippet": text, "estimated": d.Tokens == 0})
	}
	return observe, func(s *Sample) {
		_, took := s.Decoded()
		event := members{"request_id": id, "total_tokens": s.Usage.Completion, "prompt_tokens": s.Usage.Prompt, "decode_seconds": took.Seconds(), "error": ""}
		if s.Err != nil {
			event["error"] = s.Err.Error()
		}
		e.write("request_end", event)
	}
}

// Package clienttest is a scripted model server with known speeds and switchable faults.
// It speaks Chat Completions, Responses and Messages, and a token is a word.
package clienttest

import (
	"cmp"
	"context"
	"hash/maphash"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"gasket/chat"
	"gasket/internal/format/spec"
	"gasket/internal/ops/client"
)

// Server is healthy and infinitely fast until its fields say otherwise. Set them before the first request.
type Server struct {
	// Name and Root are what the list of models reports.
	Name, Root string
	// Dialect is the markup that leaks; deepseek_v4 by default.
	Dialect *spec.Dialect
	// Overhead counts the template's tokens around one message; 4 by default.
	// Each further message adds PerMessage; 2 by default.
	Overhead, PerMessage int
	// Model replaces Think.
	Model func(message string) Intent

	// Latency delays every request. The rates are in tokens a second, for each request.
	Latency                 time.Duration
	PrefillRate, DecodeRate float64
	// TokensPerChunk is above 1 under speculative decoding.
	TokensPerChunk int

	Faults []Fault
	// Fails picks the requests that a failure in Faults strikes, by their number from 0 and their last message.
	Fails func(number int, message string) bool

	mu       sync.Mutex
	prompts  [][]string
	prefixes map[uint64]bool
}

func (s *Server) has(fault Fault) bool { return slices.Contains(s.Faults, fault) }

func (s *Server) dialect() *spec.Dialect {
	fallback, _ := spec.Named("deepseek_v4")
	return cmp.Or(s.Dialect, fallback)
}

// Prompts returns the messages of each request so far.
func (s *Server) Prompts() [][]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.prompts)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, httpRequest *http.Request) {
	ctx := httpRequest.Context()
	start := time.Now().Add(s.Latency)
	sleepUntil(ctx, start)
	route := path.Base(httpRequest.URL.Path)
	if route == "models" {
		writeJSON(w, http.StatusOK, object{"data": []object{{"id": cmp.Or(s.Name, "scripted"), "root": s.Root}}})
		return
	}
	var r request
	newWire := wires[route]
	if newWire == nil || json.UnmarshalRead(httpRequest.Body, &r) != nil || len(r.texts()) == 0 {
		writeError(w, http.StatusNotFound, "no such route, or no messages")
		return
	}
	usage, fails := s.admit(&r)
	tokens, finish := s.output(&r)
	switch {
	case s.has(ToolsRefused) && r.Tools != nil:
		writeError(w, http.StatusBadRequest, `"auto" tool choice requires --enable-auto-tool-choice`)
	case s.has(ResultsRefused) && receipt.MatchString(r.last()):
		writeError(w, http.StatusInternalServerError, "the template failed")
	case s.has(CutFails) && finish == chat.FinishLength && r.limit() > 1, fails && s.has(Refusal):
		writeError(w, http.StatusInternalServerError, "Unexpected token 200002 while expecting start token 200006")
	default:
		if fails && s.has(EmptyReply) {
			tokens, finish = nil, chat.FinishStop
		}
		usage.Completion = len(tokens)
		for _, t := range tokens {
			if t.part == client.Reasoning {
				usage.Reasoning++
			}
		}
		reply := &reply{server: s, request: &r, out: w, tokens: tokens, finish: finish, usage: usage, fails: fails}
		reply.send(ctx, newWire(reply), start)
	}
}

var seed = maphash.MakeSeed()

// admit counts the prompt, and enters it in the prefix cache.
func (s *Server) admit(r *request) (usage chat.Usage, fails bool) {
	texts := r.texts()
	text := strings.Join(texts, " ")
	for _, stop := range s.dialect().StopTokens {
		spaced := " a b c "
		if s.has(TypedMarkers) {
			spaced = " a "
		}
		text = strings.ReplaceAll(text, stop, spaced)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	fails = s.Fails != nil && s.Fails(len(s.prompts), r.last())
	s.prompts = append(s.prompts, texts)
	if s.prefixes == nil {
		s.prefixes = map[uint64]bool{}
	}
	var prefix uint64
	for word := range strings.FieldsSeq(text) {
		prefix = prefix*31 + maphash.String(seed, word)
		if s.prefixes[prefix] && !s.has(NoCache) || s.has(AlwaysCached) {
			usage.Cached++
		}
		s.prefixes[prefix] = true
		usage.Prompt++
	}
	usage.Prompt += cmp.Or(s.Overhead, 4) + cmp.Or(s.PerMessage, 2)*(len(texts)-1)
	if !s.has(ToolsIgnored) {
		usage.Prompt += len(r.Tools) / 4
	}
	return usage, fails
}

// reply is one reply on its way out.
type reply struct {
	server  *Server
	request *request
	out     http.ResponseWriter
	tokens  []token
	finish  chat.Finish
	usage   chat.Usage
	fails   bool
}

// send keeps to a schedule fixed at the request's arrival, so that neither the server's own work nor a late chunk changes its rates.
func (r *reply) send(ctx context.Context, wire wire, start time.Time) {
	s := r.server
	first := start.Add(timeFor(r.usage.Prompt-r.usage.Cached, s.PrefillRate))
	due := func(index int) time.Time { return first.Add(timeFor(index, s.DecodeRate)) }
	if !r.request.Stream || s.has(Buffered) {
		sleepUntil(ctx, due(len(r.tokens)-1))
	}
	if !r.request.Stream {
		writeJSON(r.out, http.StatusOK, wire.whole())
		return
	}
	r.out.Header().Set("Content-Type", "text/event-stream")
	if !s.has(EarlyRole) {
		sleepUntil(ctx, first)
	}
	wire.begin()
	for sent := 0; sent < len(r.tokens); {
		chunk := r.nextChunk(sent)
		sent += len(chunk)
		if sleepUntil(ctx, due(sent-1)); ctx.Err() != nil {
			return
		}
		if chunk[0].part != client.Framing {
			wire.chunk(merge(chunk), len(chunk))
		}
		if r.fails && s.has(DroppedLine) {
			return
		}
		if r.fails && s.has(ErrorEvent) {
			wire.fail("the engine died")
			return
		}
	}
	wire.end()
}

// nextChunk returns the tokens that travel together. The first token comes from prefill, alone.
func (r *reply) nextChunk(sent int) []token {
	rest, size := r.tokens[sent:], 1
	if rest[0].part == client.Reasoning && r.server.has(ReasoningBurst) {
		size = len(rest)
	} else if sent > 0 {
		size = max(1, r.server.TokensPerChunk)
	}
	return rest[:min(size, runLength(rest[:min(size, len(rest))]))]
}

// runLength counts the leading tokens that add to the same part.
func runLength(tokens []token) int {
	n := 1
	for n < len(tokens) && tokens[n].part == tokens[0].part && tokens[n].call == tokens[0].call {
		n++
	}
	return n
}

func merge(run []token) token {
	merged := run[0]
	for _, t := range run[1:] {
		merged.text += t.text
	}
	return merged
}

// parts merges the output into its reasoning, its content and each call.
func (r *reply) parts() []token {
	var parts []token
	for rest := r.tokens; len(rest) > 0; {
		n := runLength(rest)
		if rest[0].part != client.Framing {
			parts = append(parts, merge(rest[:n]))
		}
		rest = rest[n:]
	}
	return parts
}

func timeFor(tokens int, rate float64) time.Duration {
	if rate == 0 {
		return 0
	}
	return time.Duration(float64(tokens) / rate * float64(time.Second))
}

func sleepUntil(ctx context.Context, when time.Time) {
	if wait := time.Until(when); wait > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

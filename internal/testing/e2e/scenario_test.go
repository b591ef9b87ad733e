package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/testenv"

	"gasket/internal/gateway/engine"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/parsertest"
)

// The three shapes of markup: headers, a block of tagged calls, and single calls in JSON.
var shapes = []string{"harmony", "deepseek_v4", "hermes"}

var engineKinds = []engine.Kind{engine.VLLM, engine.SGLang, engine.LlamaCpp}

const mostPerChunk = 6

const noteTools = `"tools":[
	{"type":"function","function":{"name":"save_note","parameters":{"type":"object","required":["path","text"],"additionalProperties":false,
		"properties":{"path":{"type":"string"},"text":{"type":"string"},"copies":{"type":"integer"}}}}},
	{"type":"function","function":{"name":"read_note","parameters":{"type":"object","required":["path"],
		"properties":{"path":{"type":"string"}}}}}]`

const noThinking = `"chat_template_kwargs":{"enable_thinking":false,"thinking":false}`

var (
	saveNote = chat.Call{Name: "save_note", Arguments: `{"path": "潮.md", "text": "High tide at six 🦩.\n", "copies": 2}`}
	readNote = chat.Call{Name: "read_note", Arguments: `{"path": "moon.md"}`}
)

// onEveryEngine runs test for each shape of markup on each kind of engine.
func onEveryEngine(t *testing.T, setup Setup, test func(t *testing.T, r *Rig)) {
	for _, setup.Dialect = range shapes {
		for _, setup.Engine.Kind = range engineKinds {
			runOn(t, setup, test)
		}
	}
}

// onEveryShape is onEveryEngine with each shape and each kind once.
func onEveryShape(t *testing.T, setup Setup, test func(t *testing.T, r *Rig)) {
	for i := range shapes {
		setup.Dialect, setup.Engine.Kind = shapes[i], engineKinds[i]
		runOn(t, setup, test)
	}
}

func runOn(t *testing.T, setup Setup, test func(t *testing.T, r *Rig)) {
	t.Run(fmt.Sprintf("%s on %v", setup.Dialect, setup.Engine.Kind), func(t *testing.T) { test(t, NewRig(t, setup)) })
}

// outputOf returns what the rig's model generates for a message, when its prompt lets it think.
func outputOf(r *Rig, m chat.Message) string {
	d := r.Model.Dialect
	prompt, err := r.Model.Prompt(&chat.Request{Messages: []chat.Message{{Role: chat.User, Content: "Hi"}}})
	if err != nil {
		r.tb.Fatal(err)
	}
	if prompt.Start == chat.InReasoning {
		return strings.TrimPrefix(d.Write(m), d.Reasoning.Enter)
	}
	return d.Write(m)
}

// spoil replaces the last old in output.
func spoil(tb testing.TB, output, old, replacement string) string {
	tb.Helper()
	at := strings.LastIndex(output, old)
	if at < 0 {
		tb.Fatalf("%q is not in %.300q", old, output)
	}
	return output[:at] + replacement + output[at+len(old):]
}

// through returns output up to the end of the first part in it.
func through(tb testing.TB, output, part string) string {
	tb.Helper()
	before, _, found := strings.Cut(output, part)
	if !found {
		tb.Fatalf("%q is not in %.300q", part, output)
	}
	return before + part
}

// from returns output from the first part in it on.
func from(tb testing.TB, output, part string) string {
	tb.Helper()
	return output[len(through(tb, output, part))-len(part):]
}

func tokenCount(r *Rig, text string) int { return len(r.Model.Tokenizer.EncodeString(text)) }

// scenario is one request, the model that answers it, and what must come of it.
type scenario struct {
	name    string
	members []string
	// outputs are what the model would write, the earlier ones by preference. script takes their place.
	outputs []string
	script  func() enginetest.Script
	// firstLeg, if set, is the most tokens that the first leg gets: then the engine falls silent.
	firstLeg int

	want   chat.Message
	finish chat.Finish
	// checkReply takes the place of want.
	checkReply func(t *testing.T, got Reply)
	// legs has a letter for each engine request: f if it is free, and g if it has a grammar.
	legs string
	// lastLeg, if set, is the most tokens that the last leg may generate.
	lastLeg int
	// counter and reason name a series that each request adds to.
	counter, reason string
	// healthy says that the reply has no notes.
	healthy bool
}

// play runs the scenario with one to six ids a chunk, streamed and not.
func (s scenario) play(t *testing.T, r *Rig) {
	t.Run(s.name, func(t *testing.T) {
		before := r.Metric(s.counter, `reason="`+s.reason+`"`)
		for perChunk := 1; perChunk <= mostPerChunk && !t.Failed(); perChunk++ {
			r.Play(s.scriptFor(perChunk))
			members := s.members
			if perChunk != 3 {
				members = append(slices.Clone(members), Streamed)
			}
			got := r.Chat(Body("Note the tide.", members...))
			s.check(t, got, r.Legs())
			if t.Failed() {
				t.Logf("with %d ids a chunk", perChunk)
			}
		}
		if s.counter != "" && !t.Failed() {
			testenv.Eventually(t, s.counter+" to count "+s.reason, func() bool {
				return r.Metric(s.counter, `reason="`+s.reason+`"`) >= before+mostPerChunk
			})
		}
	})
}

func (s scenario) scriptFor(perChunk int) enginetest.Script {
	script := enginetest.Prefer(s.outputs...)
	if s.script != nil {
		script = s.script()
	}
	var legs atomic.Int32
	return func(request enginetest.Request) enginetest.Output {
		output := script(request)
		output.PerChunk = perChunk
		if legs.Add(1) == 1 && s.firstLeg > 0 {
			output.Fault, output.FaultAfter = enginetest.Stall, s.firstLeg
		}
		return output
	}
}

func (s scenario) check(t *testing.T, got Reply, legs []enginetest.Record) {
	t.Helper()
	switch {
	case got.Error != "":
		t.Errorf("got the error %q", got.Error)
	case s.checkReply != nil:
		s.checkReply(t, got)
	default:
		checkMessage(t, got.Choice, s.want)
	}
	if want := finishOf(s.want, s.finish); got.Finish != want {
		t.Errorf("finish is %q, want %q", got.Finish, want)
	}
	group := strings.TrimSuffix(strings.TrimPrefix(s.counter, "gasket_"), "_total")
	if s.healthy && got.Notes != "" || s.counter != "" && apitest.JSON(got.Notes).At(group+"."+s.reason) == "" {
		t.Errorf("the notes are %q", got.Notes)
	}
	if kinds := legKinds(legs); kinds != s.legs {
		t.Errorf("the legs are %q, want %q", kinds, s.legs)
	} else if last := len(legs[len(legs)-1].Sent); s.lastLeg > 0 && last > s.lastLeg {
		t.Errorf("the last leg generated %d tokens, want at most %d", last, s.lastLeg)
	}
}

func finishOf(m chat.Message, other chat.Finish) chat.Finish {
	switch {
	case other != "":
		return other
	case len(m.Calls) > 0:
		return chat.FinishToolCalls
	}
	return chat.FinishStop
}

func legKinds(legs []enginetest.Record) (kinds string) {
	for _, leg := range legs {
		if leg.Grammar == "" && leg.StructuralTag == "" {
			kinds += "f"
		} else {
			kinds += "g"
		}
	}
	return kinds
}

func checkMessage(tb testing.TB, got Choice, want chat.Message) {
	tb.Helper()
	if got.Reasoning != want.Reasoning || got.Content != want.Content {
		tb.Errorf("got  reasoning %.200q, content %.200q\nwant reasoning %.200q, content %.200q", got.Reasoning, got.Content, want.Reasoning, want.Content)
	}
	checkCalls(tb, got.Calls, want.Calls)
}

func checkCalls(tb testing.TB, got, want []chat.Call) {
	tb.Helper()
	same := func(a, b chat.Call) bool {
		return a.Name == b.Name && parsertest.Compact(a.Arguments) == parsertest.Compact(b.Arguments)
	}
	if !slices.EqualFunc(got, want, same) {
		tb.Errorf("got the calls %+.200q\nwant %+.200q", got, want)
	}
}

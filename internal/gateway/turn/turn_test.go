package turn

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/goleak"

	"gasket/chat"
	"gasket/internal/format/bundle"
	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/pool"
	"gasket/internal/gateway/telemetry"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/parsertest"
	"gasket/internal/testing/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a source in front of two scripted replicas.
type rig struct {
	*Source
	engines []*enginetest.Server
	script  atomic.Pointer[enginetest.Script]
	report  telemetry.Report
}

func newRig(t *testing.T, dialectName string, kind engine.Kind) *rig {
	return rigOf(t, modeltest.Small(t, dialectName), kind)
}

func rigOf(t *testing.T, m *bundle.Model, kind engine.Kind) *rig {
	r := &rig{}
	config := enginetest.Config{Kind: kind, Tokenizer: m.Tokenizer, Stops: []string{m.Tokenizer.Decode(m.StopIDs[:1])}}
	config.Script = func(request enginetest.Request) enginetest.Output { return (*r.script.Load())(request) }
	r.engines = []*enginetest.Server{enginetest.New(t, config), enginetest.New(t, config)}
	quiet := slog.New(slog.DiscardHandler)
	replicas, err := pool.New(pool.Config{
		URLs: []string{r.engines[0].URL, r.engines[1].URL}, Log: quiet,
		Admit: func(ctx context.Context, replica *pool.Replica) error { return r.Admit(ctx, replica) },
	})
	if err != nil {
		t.Fatal(err)
	}
	r.Source = New(m, replicas.Group("scripted"), Config{
		Strictness: parse.Parameter, LoopGuard: true, ReasoningBudget: -1, MaxHeldBytes: 1 << 20,
		Log: quiet, Observe: func(report *telemetry.Report) { r.report = *report },
	})
	var watching sync.WaitGroup
	watching.Go(func() { replicas.Run(t.Context()) })
	t.Cleanup(watching.Wait)
	testenv.Eventually(t, "the replicas", func() bool { return len(replicas.Replicas()) == 2 })
	return r
}

func (r *rig) run(ctx context.Context, request chat.Request, script enginetest.Script, emit backend.Emit) error {
	r.script.Store(&script)
	accepted, err := r.Open(context.Background(), &request, backend.Model{ContextLength: modeltest.ContextLength})
	if err != nil {
		return err
	}
	return accepted.Run(ctx, emit)
}

// outcome is a reply's events, folded.
type outcome struct {
	parse.Result
	usage chat.Usage
	ids   []int32
}

func (r *rig) fold(t *testing.T, request chat.Request, script enginetest.Script) (got outcome) {
	t.Helper()
	err := r.run(t.Context(), request, script, func(events []backend.Event) error {
		for _, event := range events {
			if !utf8.ValidString(event.Text) || got.Finish != "" {
				t.Errorf("the event %+v is not valid UTF-8, or comes after the end", event)
			}
			for _, token := range event.Tokens {
				got.ids = append(got.ids, token.ID)
			}
			switch event.Kind {
			case backend.Reasoning:
				got.Reasoning += event.Text
			case backend.Content:
				got.Content += event.Text
			case backend.CallStart:
				got.Calls = append(got.Calls, chat.Call{Name: event.CallName})
			case backend.CallArguments:
				got.Calls[len(got.Calls)-1].Arguments += event.Text
			case backend.Done:
				got.Finish, got.usage = event.Finish, event.Usage
			case backend.CallEnd:
			}
		}
		return nil
	})
	if err != nil {
		t.Errorf("the turn failed: %v", err)
	}
	return got
}

var (
	noteRequest = chat.Request{
		Messages: []chat.Message{{Role: chat.User, Content: "Note the tide."}}, Choices: 1, ReturnIDs: true,
		Tools: []chat.Tool{{Name: "save_note", Parameters: []byte(`{"type":"object","required":["path"],
			"properties":{"path":{"type":"string"},"copies":{"type":"integer"}}}`)}},
	}
	noteMessage = chat.Message{Reasoning: "Is it 潮🦩?", Content: "Saving it.", Calls: []chat.Call{
		{Name: "save_note", Arguments: `{"path": "潮.md", "copies": 2}`}, {Name: "save_note", Arguments: `{"path": "moon.md"}`},
	}}
)

// goodOutput returns what the model writes for noteMessage after its prompt.
func (r *rig) goodOutput(t *testing.T) string {
	prompt, err := r.model.Prompt(&noteRequest)
	if err != nil {
		t.Fatal(err)
	}
	d, m := r.model.Dialect, noteMessage
	switch {
	case prompt.Start == chat.InReasoning:
		return strings.TrimPrefix(d.Write(m), d.Reasoning.Enter)
	case !prompt.MayReason:
		m.Reasoning = ""
	}
	return d.Write(m)
}

var markerOrWord = regexp.MustCompile(`<[^<>]*>|\[[A-Z_]+\]|save_note|copies|path|[{}":2]`)

// damaged drops, doubles or replaces a marker, a word or a sign of output.
func damaged(output string, random *rand.Rand) string {
	places := markerOrWord.FindAllStringIndex(output, -1)
	at := places[random.IntN(len(places))]
	part := output[at[0]:at[1]]
	return output[:at[0]] + []string{"", part + part, "oops then"}[random.IntN(3)] + output[at[1]:]
}

// modelOf would write the outputs, and writes as little as it may where none fits. The legs in faults break after so many tokens.
func modelOf(outputs []string, perChunk int, faults map[int32]int) enginetest.Script {
	script := enginetest.Prefer(outputs...)
	var legs atomic.Int32
	return func(request enginetest.Request) enginetest.Output {
		output := script(request)
		if output.Mistake != nil {
			output = enginetest.Shortest(request)
		}
		output.PerChunk = perChunk
		if after, isFaulty := faults[legs.Add(1)]; isFaulty {
			output.Fault, output.FaultAfter = enginetest.Fail, after
		}
		return output
	}
}

var seeds = flag.Uint64("seeds", 15, "the number of damaged outputs of each dialect")

func TestDamageLimitsAndFaultsTogether(t *testing.T) {
	kinds := []engine.Kind{engine.VLLM, engine.SGLang, engine.LlamaCpp}
	for i, d := range spec.All() {
		if !d.HasCalls() {
			continue
		}
		t.Run(d.Name, func(t *testing.T) {
			r := newRig(t, d.Name, kinds[i%len(kinds)])
			good := r.goodOutput(t)
			length := len(r.model.Tokenizer.EncodeString(good))
			rewinds := 0
			for seed := uint64(0); seed < *seeds && !t.Failed(); seed++ {
				random := rand.New(rand.NewPCG(seed, uint64(i)))
				outputs, request := []string{damaged(good, random), good}, noteRequest
				request.MaxTokens = []int{1 + random.IntN(length), 3 * length, 3 * length}[seed%3]
				calm := r.fold(t, request, modelOf(outputs, 1, nil))
				rewinds += len(r.report.Rewinds)
				checkOutcome(t, d, calm, request.MaxTokens)

				fault := map[int32]int{1 + random.Int32N(int32(len(r.report.Legs))): 1 + random.IntN(length/2)}
				rough := r.fold(t, request, modelOf(outputs, 1+random.IntN(6), fault))
				checkOutcome(t, d, rough, request.MaxTokens)
				if say := func(o outcome) string { return fmt.Sprintf("%q", []any{o.Reasoning, o.Content, o.Calls, o.Finish}) }; say(calm) != say(rough) {
					t.Errorf("the fault %v changed the reply\nfrom %s\nto   %s", fault, say(calm), say(rough))
				}
				if t.Failed() {
					t.Logf("seed %d, a limit of %d: %q\n%+v", seed, request.MaxTokens, outputs[0], r.report)
				}
			}
			// A damaged call that has no marker cannot be told from text.
			if rewinds == 0 && !r.model.Dialect.Calls.Bare {
				t.Error("no damage caused a rewind")
			}
		})
	}
}

func checkOutcome(t *testing.T, d *spec.Dialect, got outcome, limit int) {
	t.Helper()
	if leak := parsertest.Leak(d.Name, got.Result); leak != "" {
		t.Errorf("%q leaks: %+v", leak, got.Result)
	}
	// llama.cpp keeps the ids of a character that the limit cut.
	u, mostUnsent := got.usage, 0
	if got.Finish == chat.FinishLength {
		mostUnsent = utf8.UTFMax - 1
	}
	if unsent := u.Completion - len(got.ids); u.Completion > limit || u.Reasoning > u.Completion || unsent < 0 || unsent > mostUnsent {
		t.Errorf("%d ids came with the usage %+v", len(got.ids), u)
	}
	if got.Finish == "" || got.Finish != chat.FinishLength && (got.Finish == chat.FinishToolCalls) != (len(got.Calls) > 0) {
		t.Errorf("the finish %q comes with %d calls", got.Finish, len(got.Calls))
	}
	if slices.ContainsFunc(got.Calls, func(call chat.Call) bool { return !jsontext.Value(call.Arguments).IsValid() }) {
		t.Errorf("arguments are not JSON: %q", got.Calls)
	}
}

func TestAClientThatLeavesStopsEveryChoice(t *testing.T) {
	r := newRig(t, "hermes", engine.SGLang)
	request := noteRequest
	request.Choices = 3
	r.config.Observe = func(*telemetry.Report) {}
	stalls := func(enginetest.Request) enginetest.Output {
		return enginetest.Output{Text: "It is at six o'clock.", Fault: enginetest.Stall, FaultAfter: 4}
	}
	errGone := errors.New("the connection is gone")
	for _, want := range []error{errGone, context.Canceled} {
		ctx, leave := context.WithCancel(t.Context())
		err := r.run(ctx, request, stalls, func([]backend.Event) error {
			if errors.Is(want, errGone) {
				return errGone
			}
			leave()
			return nil
		})
		if leave(); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		testenv.Eventually(t, "the engines to stop", func() bool { return r.engines[0].Running()+r.engines[1].Running() == 0 })
	}
}

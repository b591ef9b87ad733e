package e2e

import (
	"math/rand/v2"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/looptest"
)

const doubt = "Wait, let me check that again, since the sum may be wrong. "

// skipUnderShort spares the race detector a test that is only long.
func skipUnderShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it sends tens of thousands of tokens")
	}
}

// oldLines is four lines in no order, so many times.
func oldLines(count int) string {
	random := rand.New(rand.NewPCG(1, 1))
	return looptest.Join(count, func(int) string {
		return []string{"Wait, it may be six.\n", "Or is it seven?\n", "Let me check again.\n", "No, that is not it.\n"}[random.IntN(4)]
	})
}

// healthyMessages look like loops in their reasoning, their answer or an argument.
func healthyMessages() map[string]chat.Message {
	messages := map[string]chat.Message{}
	for name, text := range looptest.Work() {
		messages[name] = chat.Message{Reasoning: strings.TrimSpace(text), Content: "Done."}
	}
	for name, text := range looptest.Data() {
		messages[name] = chat.Message{Reasoning: "Hm.", Content: strings.TrimSpace(text)}
		messages[name+" in a call"] = chat.Message{Reasoning: "Hm.", Calls: []chat.Call{runCall(text)}}
	}
	return messages
}

func wantHealthy(t *testing.T, got Reply, want chat.Message) {
	t.Helper()
	checkMessage(t, got.Choice, want)
	apitest.Equal(t, []string{string(got.Finish), got.Notes}, []string{string(finishOf(want, "")), ""})
}

func TestHealthyRepetitionArrivesWhole(t *testing.T) {
	skipUnderShort(t)
	r := NewRig(t, Setup{Dialect: "deepseek_v4"})
	g, u := serveChat(t)
	for name, m := range healthyMessages() {
		t.Run(name, func(t *testing.T) {
			r.Play(func(enginetest.Request) enginetest.Output {
				return enginetest.Output{Text: outputOf(r, m), PerChunk: 500}
			})
			wantHealthy(t, r.Chat(Body("Go", runTool)), m)
			apitest.Equal(t, len(r.Legs()), 1)

			var arguments []string
			for _, call := range m.Calls {
				arguments = argumentDeltas(0, call)
			}
			u.play(streams(thinking(m.Reasoning), inPieces("content", m.Content, 3), arguments, ending("stop")))
			wantHealthy(t, g.Chat(Body("Go", runTool)), m)
		})
	}
}

func TestOldLinesInTheReasoningAreHandedOver(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "hermes"})
	r.Play(thinksOn(openThought(r, oldLines(1500)), "")())
	got := r.Chat(Body("When?"))
	answersAfter(r, 4096, 4300)(t, got)
	apitest.Equal(t, got.Notes, `{"guards":{"reasoning_loop":1}}`)
}

func TestChatModeStopsLoops(t *testing.T) {
	g, u := serveChat(t)
	for _, c := range []struct {
		events []string
		guard  string
	}{
		{thinking(strings.Repeat(doubt, 4*2000/len(doubt))), "reasoning_loop"},
		{thinking(oldLines(950)), "reasoning_loop"},
		{saying(strings.Repeat(doubt, 4*8300/len(doubt))), "answer_loop"},
		// A hosted API sends several tokens at once, cut anywhere.
		{inPieces("reasoning", strings.Repeat(doubt, 800), 23), "reasoning_loop"},
		{inPieces("content", strings.Repeat(doubt, 4000), 23), "answer_loop"},
	} {
		u.play(runsAway(c.events))
		wantCalls(t, g.Chat(Body("Go")), nil, chat.FinishLength, `{"guards":{"`+c.guard+`":1}}`)
	}
	u.play(runsAway(argumentDeltas(0, runCall(strings.Repeat(doubt, 4*8400/len(doubt))))))
	wantCalls(t, g.Chat(Body("Go", runTool)), nil, chat.FinishLength, `{"repairs":{"cut_call":1},"guards":{"answer_loop":1}}`)
}

func TestWithNoLoopGuardOnlyTheEndOfABlockRemains(t *testing.T) {
	skipUnderShort(t)
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Flags: []string{"--loop-guard=false", "--stream-arguments"}})
	g, u := serveChat(t, "--dialect", "deepseek_v4", "--loop-guard=false")
	d, downs := r.Model.Dialect, presses(strings.Repeat("Down ", 40))
	m := chat.Message{Reasoning: oldLines(1000) + strings.Repeat(doubt, 150) + "Hm.", Content: strings.Repeat(doubt, 700) + "Yes.", Calls: downs}
	wantHealthy(t, answerTo(r, enginetest.Output{Text: outputOf(r, m)}), m)
	u.play(streams(thinking(m.Reasoning), saying(m.Content), callDeltas(downs), ending("stop")))
	wantHealthy(t, g.Chat(Body("Go", runTool)), m)

	block := d.WriteCalls(downs...)
	checkCalls(t, answerTo(r, enginetest.Output{Text: openThought(r, "Hm.\n") + block}).Calls, downs)
	u.play(streams(thinking("Hm.\n"+block), ending("stop")))
	checkCalls(t, g.Chat(Body("Go", runTool)).Calls, downs)

	first, round := roundsOf(t, r, downs[:1])
	limit := `"max_tokens":` + apitest.Marshal(tokenCount(r, first)+2*tokenCount(r, round))
	wantCalls(t, answerTo(r, enginetest.Output{Text: first, Repeat: round}, limit), downs[:3], chat.FinishLength, "")

	got := answerTo(r, enginetest.Output{Text: outputOf(r, chat.Message{Reasoning: "Hm."}), Repeat: block})
	wantCalls(t, got, downs, chat.FinishToolCalls, `{"guards":{"turn_boundary":1}}`)
	u.play(runsAway(thinking("Hm."), saying(block+block)))
	wantCalls(t, g.Chat(Body("Go", runTool)), downs, chat.FinishToolCalls, `{"repairs":{"after_turn":1},"guards":{"turn_boundary":1}}`)
}

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
)

const repeatedCalls = `{"guards":{"repeated_calls":1}}`

func runCall(command string) chat.Call {
	return chat.Call{Name: "run", Arguments: `{"cmd": ` + apitest.Marshal(command) + `}`}
}

// presses returns a call for each word.
func presses(keys string) (calls []chat.Call) {
	for key := range strings.FieldsSeq(keys) {
		calls = append(calls, runCall(key))
	}
	return calls
}

// meantRepeats are turns with equal calls that end by themselves.
var meantRepeats = []string{
	"Down Down Down Enter",
	"Enter Down Down Down Down",
	"Tab Space Tab Space Tab Space Tab Space",
	strings.Repeat("Down ", 32),
	"Up Left Up Up Left Left Up Left Up Up Up Left Up Left Left Left Up",
}

// roundsOf returns an output whose block stays open after calls, and the text of each further round.
func roundsOf(t *testing.T, r *Rig, calls []chat.Call) (first, round string) {
	d := r.Model.Dialect
	first = strings.TrimSuffix(outputOf(r, chat.Message{Reasoning: "Go.", Calls: calls}), d.Calls.BlockClose)
	return first, d.Calls.Between + from(t, first, d.Calls.HeadOf(calls[0].Name, 0))
}

// answerTo plays one output, and returns the reply to a streamed request with the tool run.
func answerTo(r *Rig, output enginetest.Output, members ...string) Reply {
	output.PerChunk = max(output.PerChunk, 50)
	r.Play(func(enginetest.Request) enginetest.Output { return output })
	return r.Chat(Body("Go", append(members, runTool, Streamed)...))
}

func wantCalls(t *testing.T, got Reply, calls []chat.Call, finish chat.Finish, notes string) {
	t.Helper()
	checkCalls(t, got.Calls, calls)
	apitest.Equal(t, []string{got.Error, string(got.Finish), got.Notes}, []string{"", string(finish), notes})
}

func TestEqualCalls(t *testing.T) {
	for _, setup := range []Setup{
		{Dialect: "deepseek_v4"}, {Dialect: "hermes"},
		{Dialect: "deepseek_v4", Flags: []string{"--stream-arguments"}}, {Dialect: "hermes", Flags: []string{"--stream-arguments"}},
	} {
		t.Run(fmt.Sprint(setup.Dialect, setup.Flags), func(t *testing.T) {
			r := NewRig(t, setup)
			writes := func(calls []chat.Call) enginetest.Output {
				return enginetest.Output{Text: outputOf(r, chat.Message{Reasoning: "Go.", Calls: calls})}
			}
			for _, keys := range meantRepeats {
				wantCalls(t, answerTo(r, writes(presses(keys))), presses(keys), chat.FinishToolCalls, "")
			}
			for _, keys := range []string{"Down", "Down Down Enter", "Enter Down Down"} {
				first, round := roundsOf(t, r, presses(keys))
				endless := enginetest.Output{Text: first, Repeat: round, Fault: enginetest.Stall, FaultAfter: tokenCount(r, first) + 32*tokenCount(r, round) + certainWithin}
				wantCalls(t, answerTo(r, endless), presses(keys), chat.FinishToolCalls, repeatedCalls)
				limit := fmt.Sprintf(`"max_tokens":%d`, tokenCount(r, first)+2*tokenCount(r, round))
				wantCalls(t, answerTo(r, endless, limit), presses(keys), chat.FinishLength, repeatedCalls)
			}

			// Three of these are an exact cycle of over 8,000 tokens, and two of them are under 8,192.
			long := runCall(longText(2000))
			for tokenCount(r, long.Arguments) < 2900 {
				long = runCall(longText(len(long.Arguments) + 500))
			}
			thrice := slices.Repeat([]chat.Call{long}, 3)
			wantCalls(t, answerTo(r, writes(thrice)), thrice, chat.FinishToolCalls, "")
			wantCalls(t, answerTo(r, writes(append(thrice, long))), thrice[:1], chat.FinishToolCalls, repeatedCalls)
		})
	}
}

func TestProseAroundEqualCalls(t *testing.T) {
	skipUnderShort(t)
	r := NewRig(t, Setup{Dialect: "hermes"})
	thought, down := outputOf(r, chat.Message{Reasoning: "Go."}), r.Model.Dialect.WriteCalls(runCall("Down"))
	prose := "\n" + longText(30_000) + "\n"
	if tokenCount(r, prose) < 8192 {
		t.Fatal("the prose is too short to pass for a runaway")
	}
	wantCalls(t, answerTo(r, enginetest.Output{Text: thought + down + down + prose + down}), presses("Down Down Down"), chat.FinishToolCalls, "")
	wantCalls(t, answerTo(r, enginetest.Output{Text: thought, Repeat: "Once more.\n" + down}), presses("Down"), chat.FinishToolCalls, repeatedCalls)
}

func TestEqualCallsInTheReasoning(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "hermes"})
	d, start := r.Model.Dialect, openThought(r, "Hm.\n")
	for _, keys := range meantRepeats {
		got := answerTo(r, enginetest.Output{Text: start + d.WriteCalls(presses(keys)...)})
		wantCalls(t, got, presses(keys), chat.FinishToolCalls, fmt.Sprintf(`{"repairs":{"call_in_reasoning":%d}}`, len(presses(keys))))
	}

	// The prose is an exact cycle, and the drafts in it are progress.
	var steps strings.Builder
	for i := range 150 {
		steps.WriteString("The next one could be done in much the same way as the one before it:\n" + d.WriteCalls(runCall(fmt.Sprint("rm ", i))))
	}
	got := answerTo(r, enginetest.Output{Text: start + steps.String() + "No." + d.Reasoning.Leave + "At six."})
	apitest.Equal(t, got.Content+got.Notes, `At six.{"repairs":{"drafted_call":150}}`)

	down := d.WriteCalls(runCall("Down"))
	for round, most := range map[string]int{down + "\n": 33 * tokenCount(r, down+"\n"), "I could try this:\n" + down: 2000} {
		scenario{
			name: round, members: []string{runTool}, script: thinksOn(start, round), firstLeg: most + certainWithin,
			checkReply: func(t *testing.T, got Reply) { apitest.Equal(t, fmt.Sprint(got.Content, got.Calls), "At six.[]") },
			legs:       "ff", counter: guards, reason: "reasoning_loop",
		}.play(t, r)
	}
}

func callDeltas(calls []chat.Call) (events []string) {
	for i, call := range calls {
		events = append(events, callDelta(i, fmt.Sprint("id", i), call.Name, call.Arguments)...)
	}
	return events
}

// argumentDeltas sends a call four bytes at a time.
func argumentDeltas(index int, call chat.Call) []string {
	events := callDelta(index, fmt.Sprint("id", index), call.Name, "")
	for piece := range slices.Chunk([]byte(call.Arguments), 4) {
		events = append(events, callDelta(index, "", "", string(piece))...)
	}
	return events
}

func TestEqualCallsInChatMode(t *testing.T) {
	g, u := serveChat(t, "--dialect", "hermes")
	d := modeltest.Small(t, "hermes").Dialect
	leaks := func(calls []chat.Call) string { return d.WriteCalls(calls...) + "\n" }
	answer := func(script chatScript) Reply {
		u.play(script)
		return g.Chat(Body("Go", runTool, Streamed))
	}
	for _, send := range []func([]chat.Call) []string{callDeltas, func(calls []chat.Call) []string { return saying(leaks(calls)) }} {
		for _, keys := range meantRepeats {
			wantCalls(t, answer(streams(thinking("Go."), send(presses(keys)), ending("stop"))), presses(keys), chat.FinishToolCalls, "")
		}
		round := presses("Enter Down Down")
		wantCalls(t, answer(runsAway(thinking("Go."), send(slices.Repeat(round, 34)))), round, chat.FinishToolCalls, repeatedCalls)
		got := answer(streams(thinking("Go."), send(slices.Repeat(round, 3)), ending("length")))
		checkCalls(t, got.Calls, round)
		apitest.JSON(got.Notes).Expect(t, "guards", `{"repeated_calls":1}`)
	}

	long := runCall(longText(3 * 4000))
	inDeltas := func(count int) (events []string) {
		for i := range count {
			events = append(events, argumentDeltas(i, long)...)
		}
		return events
	}
	wantCalls(t, answer(streams(inDeltas(3), ending("stop"))), []chat.Call{long, long, long}, chat.FinishToolCalls, "")
	wantCalls(t, answer(streams(inDeltas(4), ending("stop"))), []chat.Call{long}, chat.FinishToolCalls, repeatedCalls)

	drafts := presses("Down Down Down Enter")
	checkCalls(t, answer(streams(thinking("Hm.\n"+leaks(drafts)), ending("stop"))).Calls, drafts)
	got := answer(runsAway(thinking("Hm.\n" + leaks(presses(strings.Repeat("Down ", 33))))))
	apitest.Equal(t, summary(got), "Hm.|||length")
	apitest.JSON(got.Notes).Expect(t, "guards", `{"reasoning_loop":1}`)
}

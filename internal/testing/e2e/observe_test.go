package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

func TestFaultsAreLoggedCountedAndCaptured(t *testing.T) {
	file := filepath.Join(t.TempDir(), "faults.jsonl")
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Flags: []string{"--capture", file, "--log-format", "json"}})
	broken, good := brokenSave(t, r)
	for _, outputs := range [][]string{{good}, {broken, good}, {strings.Replace(good, "tool_calls", "toolcalls", 1)}} {
		r.Play(enginetest.Prefer(outputs...))
		checkCalls(t, r.Chat(Body("Note the secret tide.", noteTools)).Calls, []chat.Call{saveNote})
	}

	testenv.Eventually(t, "a line for each request", func() bool { return strings.Count(r.Log(), `"legs":`) == 3 })
	for line := range strings.Lines(r.Log()) {
		if !jsontext.Value(line).IsValid() || strings.Contains(line, "tide") {
			t.Errorf("the log has %s", line)
		}
	}
	for _, want := range []string{`"rewinds":"bad_arguments"`, `"repairs":"misspelled_marker"`} {
		if strings.Count(r.Log(), want) != 1 {
			t.Errorf("the log should have %s once", want)
		}
	}
	for series, want := range map[string]float64{
		"gasket_legs_total": 4, "gasket_rewinds_total": 1, "gasket_repairs_total": 1, "gasket_first_token_seconds_count": 3, "gasket_token_seconds_count": 3,
	} {
		if got := r.Metric(series, `dialect="deepseek_v4"`); got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}

	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the capture file is %v (%v)", info, err)
	}
	parsed, err := exec.Command(Binary(t), "parse", file).Output()
	lines := strings.Split(strings.TrimSpace(string(parsed)), "\n")
	if err != nil || len(lines) != 2 || !strings.Contains(lines[0], "unreadable_call") || !strings.Contains(lines[1], "misspelled_marker") {
		t.Errorf("gasket parse gives %s (%v)", parsed, err)
	}
}

func TestStreamedArguments(t *testing.T) {
	onEveryShape(t, Setup{Flags: []string{"--stream-arguments"}}, func(t *testing.T, r *Rig) {
		streamed := []string{noteTools, Streamed}
		broken, good := brokenSave(t, r)
		scenario{name: "whole", members: []string{noteTools}, outputs: []string{good}, want: chat.Message{Reasoning: "Save it.", Calls: []chat.Call{saveNote}}, legs: "f"}.play(t, r)

		// The engine goes on only once the client has seen part of the call.
		step := make(chan struct{}, len(good))
		for range tokenCount(r, through(t, good, "High tide at")) {
			step <- struct{}{}
		}
		r.Play(func(enginetest.Request) enginetest.Output { return enginetest.Output{Text: good, Step: step} })
		seen := false
		got, err := Chat(t.Context(), r.URL, Body("Note.", streamed...), func(sofar *Reply) {
			if !seen && len(sofar.Calls) > 0 && strings.Contains(sofar.Calls[0].Arguments, "High") {
				seen = true
				close(step)
			}
		})
		if checkCalls(t, got.Calls, []chat.Call{saveNote}); err != nil {
			t.Error(err)
		}

		limit := `"max_tokens":` + strconv.Itoa(tokenCount(r, through(t, good, "High tide")))
		for _, c := range []struct {
			output  string
			members []string
			finish  chat.Finish
		}{{good, []string{limit}, chat.FinishLength}, {broken, nil, chat.FinishStop}} {
			r.Play(enginetest.Prefer(c.output, good))
			got := r.Chat(Body("Note.", append(c.members, streamed...)...))
			if len(got.Calls) != 1 || jsontext.Value(got.Calls[0].Arguments).IsValid() || got.Finish != c.finish || len(r.Legs()) != 1 {
				t.Errorf("a call that never ends gives %+v", got.Choice)
			}
			// A reply that is not streamed has shown nothing, so its call is held as ever.
			r.Play(enginetest.Prefer(c.output, good))
			if got := r.Chat(Body("Note.", append(c.members, noteTools)...)); c.finish == chat.FinishLength && len(got.Calls) > 0 {
				t.Errorf("not streamed, a cut call gives %+v", got.Choice)
			} else if c.finish != chat.FinishLength {
				checkCalls(t, got.Calls, []chat.Call{saveNote})
			}
		}
	})
}

func TestAHeldCallSendsKeepAlives(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Flags: []string{"--keep-alive", "20ms"}})
	_, good := brokenSave(t, r)
	r.Play(func(enginetest.Request) enginetest.Output {
		return enginetest.Output{Text: good, Fault: enginetest.Stall, FaultAfter: tokenCount(r, through(t, good, "High tide"))}
	})
	response, err := client.Post(r.URL+"/v1/chat/completions", "application/json", strings.NewReader(Body("Note.", noteTools, Streamed)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	for lines, thought, alive := bufio.NewScanner(response.Body), false, 0; alive < 3; {
		if !lines.Scan() || strings.Contains(lines.Text(), "tool_calls") {
			t.Fatalf("got %q (%v)", lines.Text(), lines.Err())
		}
		if thought = thought || strings.Contains(lines.Text(), `.",`); thought && strings.HasPrefix(lines.Text(), ":") {
			alive++
		}
	}
}

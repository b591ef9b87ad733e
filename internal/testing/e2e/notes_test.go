package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
)

// wantNotes asks in every API, streamed and not, and checks that the member stands once, at the end, or nowhere.
func wantNotes(t *testing.T, g *Gasket, want string, members ...string) {
	t.Helper()
	for _, api := range wireAPIs {
		for _, stream := range []string{`"stream":false`, `"stream":true`, Streamed} {
			body := g.request(t, api.path, anyBody("When?", append(members, stream)...)).want(http.StatusOK)
			last := apitest.JSON(body)
			if stream != `"stream":false` {
				events := slices.DeleteFunc(apitest.Events(t, body), func(event apitest.JSON) bool { return event == `"[DONE]"` })
				if last = events[len(events)-1]; api == responsesAPI {
					last = last.At("response")
				}
			}
			if got := string(last.At("gasket")); got != want || strings.Count(body, `"gasket"`) != min(1, len(want)) {
				t.Errorf("%s with %s: got %q, want %q, in %.2000s", api.path, stream, got, want, body)
			}
		}
	}
}

func TestNotesInRawMode(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4"})
	r.Play(briefAnswer)
	wantNotes(t, r.Gasket, "")
	wantNotes(t, r.Gasket, "", `"max_tokens":1,"max_output_tokens":1`)
	r.Play(thinksOn("Hm.", "")())
	wantNotes(t, r.Gasket, `{"guards":{"no_answer":1}}`)

	call := chat.Message{Reasoning: "Hm.", Calls: []chat.Call{readNote}}
	for _, padding := range []string{"", "\n", " \n\n"} {
		scenario{
			name: fmt.Sprintf("a block and %q", padding), members: []string{noteTools}, outputs: []string{outputOf(r, call) + padding},
			want: call, legs: "f", healthy: true,
		}.play(t, r)
	}
	scenario{
		name: "a block and endless whitespace", members: []string{noteTools}, script: thinksOn(outputOf(r, call), "\n"),
		firstLeg: tokenCount(r, outputOf(r, call)) + certainWithin, want: call, legs: "f", counter: guards, reason: "turn_boundary",
	}.play(t, r)
}

func TestNotesInChatMode(t *testing.T) {
	g, u := serveChat(t, "--dialect", "deepseek_v4")
	for _, finish := range []string{"stop", "length"} {
		u.play(streams(thinking("Hm."), saying("Six."), ending(finish)))
		wantNotes(t, g, "")
	}
	u.play(streams(thinking("Hm."), saying("Six.</｜DSML｜invoke>"), ending("stop")))
	wantNotes(t, g, `{"repairs":{"stray_marker":1}}`)
}

func TestNotesOfSeveralChoices(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4"})
	r.Play(func(request enginetest.Request) enginetest.Output {
		if *request.Sampling.Seed%2 == 0 {
			return briefAnswer(request)
		}
		return thinksOn("Hm.", "")()(request)
	})
	for _, stream := range []string{`"stream":false`, `"stream":true`, Streamed} {
		apitest.Equal(t, r.Chat(Body("When?", `"n":5,"seed":0`, stream)).Notes, `{"guards":{"no_answer":2},"choices":[1,3]}`)
	}
}

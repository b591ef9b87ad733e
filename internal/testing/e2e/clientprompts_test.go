//go:build clients

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"gasket/chat"
	"gasket/internal/format/spec"
	"gasket/internal/gateway/api"
	"gasket/internal/gateway/api/completions"
	"gasket/internal/gateway/api/messages"
	"gasket/internal/gateway/api/responses"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
)

// checkPromptsExtend demands that each prompt starts with the whole of the one before, as the engine's cache needs.
func checkPromptsExtend(t *testing.T, r *Rig, prompts []enginetest.Request) {
	for i := 1; i < len(prompts); i++ {
		before, next := prompts[i-1].Prompt, prompts[i].Prompt
		same := 0
		for same < min(len(before), len(next)) && before[same] == next[same] {
			same++
		}
		t.Logf("turn %d: %d of %d tokens (%.1f%%) repeat the prompt before, which had %d", i+1, same, len(next), 100*float64(same)/float64(len(next)), len(before))
		if same < len(before) {
			around := func(ids []int32) string { return r.Model.Tokenizer.Decode(ids[max(0, same-20):min(len(ids), same+40)]) }
			t.Errorf("turn %d departs from the prompt before:\n%q\n%q", i+1, around(before), around(next))
		}
	}
}

// recordRequests stands between a client and gasket, and keeps the requests of the conversation.
func recordRequests(t *testing.T, gasket string) (address string, requests func() []*chat.Request) {
	target, err := url.Parse(gasket)
	if err != nil {
		t.Fatal(err)
	}
	formats := map[string]api.API{"/v1/chat/completions": completions.API, "/v1/responses": responses.API, "/v1/messages": messages.API}
	var mu sync.Mutex
	var kept []*chat.Request
	proxy := httputil.NewSingleHostReverseProxy(target)
	tap := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // gasket refuses a body that is cut
		r.Body = io.NopCloser(bytes.NewReader(body))
		if format, ok := formats[r.URL.Path]; ok && !isTitleRequest(string(body)) {
			if req, _, err := format.Decode(body, api.DefaultLimits()); err == nil {
				mu.Lock()
				kept = append(kept, req)
				mu.Unlock()
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(tap.Close)
	return tap.URL, func() []*chat.Request {
		mu.Lock()
		defer mu.Unlock()
		return kept
	}
}

// checkEveryFamily renders a client's requests in each family's real format. A prompt must repeat the one
// before up to its last few bytes, where some formats open the reply in another way than they replay it.
func checkEveryFamily(t *testing.T, requests []*chat.Request) {
	const opening = 32
	if len(requests) < 3 {
		t.Fatalf("only %d requests were recorded", len(requests))
	}
	for _, d := range spec.All() {
		if !d.HasCalls() {
			continue
		}
		m, before := modeltest.Real(t, d.Name), ""
		for i, req := range requests {
			prompt, err := m.Prompt(req)
			if err != nil {
				t.Fatalf("%s, turn %d: %v", d.Name, i+1, err)
			}
			next, same := prompt.Text.String, 0
			for same < min(len(before), len(next)) && before[same] == next[same] {
				same++
			}
			if from := max(0, same-100); same < len(before)-opening {
				t.Errorf("%s, turn %d departs from the prompt before:\n%.300q\n%.300q", d.Name, i+1, before[from:], next[from:])
			}
			before = next
		}
		if !strings.Contains(before, noteTask) {
			t.Errorf("%s: the prompt lacks the task", d.Name)
		}
	}
}

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

// smallBudget leaves 24 MiB for all requests, and 15 MiB for one.
var smallBudget = []string{"--max-memory-mib=128", "--prompt-cache-mib=0", "--store-max-mib=1", "--no-loop-guard", "--keep-alive=20ms"}

const claimed, memoryRefusals = "gasket_memory_claimed_bytes", "gasket_memory_refusals_total"

func (r *Rig) waitForMemory(t *testing.T) {
	t.Helper()
	testenv.Eventually(t, "all memory to be given back", func() bool { return r.Metric(claimed) == 0 })
}

func padded(size int) string { return anyBody("Colour?") + strings.Repeat(" ", size) }

// begin sends the start of a request, and leaves its connection open.
func (r *Rig) begin(t *testing.T, request string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(r.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	if _, err := io.WriteString(conn, request); err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestBodiesShareOneBudget(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{Script: briefAnswer}, Flags: smallBudget})
	apitest.Equal(t, r.Metric("gasket_memory_budget_bytes"), (128-96-1)<<20*3/4)
	for _, api := range wireAPIs {
		r.request(t, api.path, padded(2<<20)).want(http.StatusOK, "Blue.")
		r.request(t, api.path, padded(4<<20)).refused(http.StatusRequestEntityTooLarge, "--max-memory-mib")
		r.request(t, api.path, gzipped(padded(20<<20)), "Content-Encoding", "gzip").refused(http.StatusRequestEntityTooLarge, "--max-memory-mib")
	}
	r.request(t, "/v1/embeddings", padded(16<<20)).refused(http.StatusRequestEntityTooLarge, "--max-memory-mib")
	// This client reads nothing until it has sent more than a socket holds.
	answer, _ := io.ReadAll(r.begin(t, rawPost(chatAPI.path, 32<<20, strings.Repeat(" ", 32<<20))))
	apitest.Contains(t, string(answer), "HTTP/1.1 413")
	apitest.Equal(t, r.Metric(memoryRefusals, "too_large"), 8)

	// A length that is only announced holds next to nothing.
	r.waitForMemory(t)
	var senders []net.Conn
	for range 10 {
		senders = append(senders, r.begin(t, rawPost(chatAPI.path, 2<<20, "{")))
	}
	testenv.Eventually(t, "the headers to arrive", func() bool { return r.Metric(claimed) == 10*48<<10 })
	r.request(t, chatAPI.path, padded(2<<20)).want(http.StatusOK, "Blue.")
	testenv.Eventually(t, "that request to end", func() bool { return r.Metric(claimed) < 1<<20 })
	for _, sender := range senders[:3] {
		_, _ = sender.Write(make([]byte, 1<<20)) // the wait below fails if it is lost
	}
	testenv.Eventually(t, "the bodies to arrive", func() bool { return r.Metric(claimed) > 15<<20 })
	for _, api := range wireAPIs {
		response := r.request(t, api.path, padded(2<<20))
		response.refused(http.StatusTooManyRequests, "--max-memory-mib")
		apitest.Equal(t, response.Header.Get("Retry-After"), "1")
		r.request(t, api.path, anyBody("Colour?")).want(http.StatusOK, "Blue.")
	}
	apitest.Equal(t, r.Metric(memoryRefusals, "busy"), 3)
	for _, sender := range senders {
		_ = sender.Close()
	}
	r.waitForMemory(t)
	r.request(t, chatAPI.path, padded(2<<20)).want(http.StatusOK, "Blue.")
}

func TestRepliesShareTheBudget(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{ContextLength: 1 << 22}, Flags: smallBudget})
	r.Play(func(enginetest.Request) enginetest.Output {
		return enginetest.Output{Text: "Easy.</think>", Repeat: "a b ", PerChunk: 64}
	})
	const scored = `"logprobs":true,"top_logprobs":20`
	if reply := r.Chat(Body("Colour?", scored, `"n":8,"max_tokens":100`)); len(reply.Choices) != 8 || reply.Usage.Completion != 800 {
		t.Errorf("a reply that fits: %d %s, %+v", reply.Status, reply.Error, reply.Usage)
	}
	r.request(t, chatAPI.path, Body("Colour?", scored, `"n":8`)).refused(http.StatusRequestEntityTooLarge, "top_logprobs", "--max-memory-mib")
	r.waitForMemory(t)
	// A stream lets go of what it has sent, unless its API repeats that at the end.
	r.request(t, chatAPI.path, Body("Colour?", scored, Streamed, `"max_tokens":12000`)).want(http.StatusOK, chatAPI.end)
	stream := r.request(t, responsesAPI.path, anyBody("Colour?", `"stream":true,"top_logprobs":20,"include":["message.output_text.logprobs"]`))
	stream.until(responsesAPI.failure)
	stream.until("--max-memory-mib")
	r.waitForMemory(t)

	word := r.longestWord()
	r.Play(func(enginetest.Request) enginetest.Output {
		return enginetest.Output{
			Text:   "Easy.</think>\n\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"lookup\">\n<｜DSML｜parameter name=\"city\" string=\"true\">",
			Repeat: word, PerChunk: 4096,
		}
	})
	held := r.Chat(Body("Colour?", anyTools(`{"type":"object"}`), Streamed))
	if held.Code != "request_too_large" || len(held.Calls) > 0 {
		t.Errorf("a held call: %d %s, %d calls", held.Status, held.Error, len(held.Calls))
	}
	r.waitForMemory(t)
}

func TestChatModeSharesTheBudget(t *testing.T) {
	g, u := serveChat(t, smallBudget...)
	u.play(streams(saying("Blue."), ending("stop")))
	long := strings.Repeat("word ", 200_000)
	g.request(t, chatAPI.path, Body(long, `"n":2`)).want(http.StatusOK, "Blue.")
	g.request(t, chatAPI.path, Body(long, `"n":20`)).refused(http.StatusRequestEntityTooLarge, "--max-memory-mib")
	apitest.Equal(t, len(u.requests()), 2)
	u.play(runsAway(callDelta(0, "a", "run", `{"cmd":"`), slices.Repeat(callDelta(0, "", "", long), 8)))
	apitest.Equal(t, g.Chat(Body("Go", runTool)).Code, "request_too_large")
}

func TestAPromptThatCannotFitIsNotAllEncoded(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{Script: briefAnswer, ContextLength: 4096}})
	length := func(question string) int {
		prompt, err := r.Model.Prompt(&chat.Request{Messages: []chat.Message{{Role: chat.User, Content: question}}})
		if err != nil {
			t.Fatal(err)
		}
		return len(prompt.IDs)
	}
	long, huge := strings.Repeat("naïve 7 ", 5000), strings.Repeat("naïve 7 </think>", 200_000)
	r.request(t, chatAPI.path, Body(long)).refused(http.StatusBadRequest, fmt.Sprintf("has %d tokens", length(long)))
	r.request(t, chatAPI.path, Body(huge)).refused(http.StatusBadRequest, "at least 262144 tokens")
	r.request(t, messagesAPI.path, Body(huge)).refused(http.StatusBadRequest, "prompt is too long: 262144 tokens > 4096 maximum")
	r.request(t, countTokensPath, Body(huge)).json(http.StatusOK).Expect(t, "input_tokens", strconv.Itoa(length(huge)))
	if reply := r.Chat(Body(huge, `"truncate_prompt_tokens":100`)); reply.Content != "Blue." || reply.Usage.Prompt != 100 {
		t.Errorf("a prompt that is to be cut: %+v", reply)
	}
	r.waitForMemory(t)
}

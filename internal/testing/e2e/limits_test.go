package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // a buffer takes everything
	_ = w.Close()
	return packed.String()
}

// doublingSchema has so many levels, each of which refers twice to the next.
func doublingSchema(levels int) string {
	definitions := []string{fmt.Sprintf(`"d%d":{"type":"string"}`, levels)}
	for i := range levels {
		definitions = append(definitions, fmt.Sprintf(`"d%d":{"type":"object","properties":{"a":{"$ref":"#/$defs/d%d"},"b":{"$ref":"#/$defs/d%[2]d"}}}`, i, i+1))
	}
	return `{"type":"object","properties":{"a":{"$ref":"#/$defs/d0"}},"$defs":{` + strings.Join(definitions, ",") + `}}`
}

// anyFormat gives each API the answer's schema.
func anyFormat(api wireAPI, schema string) string {
	format := `{"type":"json_schema","name":"answer","schema":` + schema + `}`
	return map[wireAPI]string{
		chatAPI: `"response_format":` + format, responsesAPI: `"text":{"format":` + format + `}`, messagesAPI: `"output_config":{"format":` + format + `}`,
	}[api]
}

func nested(levels int) string {
	return `"metadata":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1)
}

// rawExchange writes bytes on a new connection, and returns all that comes back before gasket closes it.
func (g *Gasket) rawExchange(t *testing.T, request string) string {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
	if _, err := io.WriteString(conn, request); err != nil {
		t.Fatal(err)
	}
	reply, err := io.ReadAll(conn)
	if os.IsTimeout(err) {
		t.Errorf("the connection stayed open after %q", reply)
	}
	return string(reply)
}

func rawPost(path string, length int, body string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", path, length, body)
}

func TestDefaultLimitsAndOddBodies(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{Script: briefAnswer}})
	const nulls = `"model":null,"tools":null,"tool_choice":null,"stream":null,"stream_options":null,"temperature":null,"stop":null,"n":null,` +
		`"max_tokens":null,"max_output_tokens":null,"response_format":null,"text":null,"reasoning":null,"thinking":null,"system":null,` +
		`"instructions":null,"previous_response_id":null,"logit_bias":null,"chat_template":null,"seed":null,"include":null`
	for _, api := range wireAPIs {
		body := anyBody("Colour?")
		r.request(t, api.path, "\ufeff"+body).want(http.StatusOK, "Blue.")
		r.request(t, api.path, body, "Content-Type", "application/x-www-form-urlencoded").want(http.StatusOK, "Blue.")
		r.request(t, api.path, gzipped(body), "Content-Encoding", "gzip").want(http.StatusOK, "Blue.")
		r.request(t, api.path, anyBody("Colour?", nulls)).want(http.StatusOK, "Blue.")
		r.request(t, api.path, anyBody("Colour?", nested(128))).want(http.StatusOK, "Blue.")
		r.request(t, api.path, anyBody("Colour?", anyTools(doublingSchema(8)))).want(http.StatusOK, "Blue.")
	}

	r.Play(briefAnswer)
	for _, api := range wireAPIs {
		apitest.Contains(t, r.rawExchange(t, rawPost(api.path, 64<<20+1, "")), "HTTP/1.1 413", "--max-body-mib")
		r.request(t, api.path, anyBody("Colour?", nested(129))).refused(http.StatusBadRequest, "--max-nesting")
		r.request(t, api.path, anyBody("Colour?", `"metadata":`+strings.Repeat("[", 1<<20))).refused(http.StatusBadRequest, "--max-nesting")
		r.request(t, api.path, anyBody("Colour?"), "Content-Encoding", "gzip").refused(http.StatusBadRequest, "gzip")
		r.request(t, api.path, anyBody("Colour?"), "Content-Encoding", "br").refused(http.StatusUnsupportedMediaType, "gzip")
		for _, schema := range []string{doublingSchema(40), strings.ReplaceAll(doublingSchema(40), `"$ref"`, `"\u0024ref"`)} {
			r.request(t, api.path, anyBody("Colour?", anyTools(schema))).refused(http.StatusBadRequest, "tools[0]", "--max-schema-expansion")
			member := anyFormat(api, schema)
			field, _, _ := strings.Cut(member[1:], `"`)
			r.request(t, api.path, anyBody("Colour?", member)).refused(http.StatusBadRequest, field, "--max-schema-expansion")
		}
	}
	apitest.Contains(t, r.rawExchange(t, "GET /health HTTP/1.1\r\nHost: localhost\r\nCookie: "+strings.Repeat("a", 80<<10)+"\r\n\r\n"), "HTTP/1.1 431")
	apitest.Equal(t, len(r.Legs()), 0)
}

func TestEachFlagMovesItsLimit(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{Script: briefAnswer}, Flags: []string{
		"--max-body-mib=1", "--max-nesting=8", "--max-items=6", "--max-choices=2", "--max-stops=2", "--max-stop-bytes=3",
		"--max-top-logprobs=1", "--max-values=100", "--max-schema-expansion=20",
	}})
	for flag, members := range map[string][2]string{
		"--max-nesting":          {nested(8), nested(9)},
		"--max-items":            {`"stop_token_ids":[1,2,3,4,5]`, `"stop_token_ids":[1,2,3,4,5,6]`},
		"--max-values":           {anyTools(`{"enum":[` + strings.Repeat("1,", 98) + `"a,\",b"]}`), anyTools(`{"enum":[` + strings.Repeat("1,", 99) + `1]}`)},
		"--max-choices":          {`"n":2`, `"n":3`},
		"--max-stops":            {`"stop":["x","z"]`, `"stop":["x","z","q"]`},
		"--max-stop-bytes":       {`"stop":"xyz"`, `"stop":"wxyz"`},
		"--max-top-logprobs":     {`"logprobs":true,"top_logprobs":1`, `"logprobs":true,"top_logprobs":2`},
		"--max-schema-expansion": {anyTools(doublingSchema(1)), anyTools(doublingSchema(4))},
	} {
		r.request(t, chatAPI.path, Body("Colour?", members[0])).want(http.StatusOK)
		r.request(t, chatAPI.path, Body("Colour?", members[1])).refused(http.StatusBadRequest, flag)
	}
	full := (anyBody("Colour?") + strings.Repeat(" ", 1<<20))[:1<<20]
	for _, path := range []string{chatAPI.path, responsesAPI.path, messagesAPI.path, countTokensPath} {
		r.request(t, path, full).want(http.StatusOK)
		apitest.Contains(t, r.rawExchange(t, rawPost(path, len(full)+1, "")), "HTTP/1.1 413")
		r.request(t, path, gzipped(full+" "), "Content-Encoding", "gzip").refused(http.StatusRequestEntityTooLarge, "--max-body-mib")
	}
	r.request(t, "/v1/completions", gzipped(full+" "), "Content-Encoding", "gzip").refused(http.StatusRequestEntityTooLarge, "--max-body-mib")
}

func TestTemplatesAreLimited(t *testing.T) {
	const template = `{% for m in messages %}{% if m.content == "steps" %}{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}` +
		`{% elif m.content == "output" %}{{ "x" * 1048577 }}{% endif %}{{ m.content }}{% endfor %}`
	r := NewRig(t, Setup{Dialect: "hermes", Engine: enginetest.Config{Script: enginetest.Say("Blue.")}, Flags: []string{
		"--dialect=hermes", "--chat-template", template, "--max-template-steps=300000", "--max-template-output-mib=1",
	}})
	for _, path := range []string{chatAPI.path, responsesAPI.path, messagesAPI.path, countTokensPath} {
		r.request(t, path, anyBody("steps")).refused(http.StatusBadRequest, "300000 steps")
		r.request(t, path, anyBody("output")).refused(http.StatusBadRequest, "1048576 bytes")
		r.request(t, path, anyBody("Colour?")).want(http.StatusOK)
	}
}

func TestOpenRequestsAreLimited(t *testing.T) {
	script, resume := pausedAnswer()
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{Script: script}, Flags: []string{"--max-requests=2", "--keep-alive=20ms"}})
	stream := anyBody("Colour?", `"stream":true`)
	leaving, staying := r.request(t, chatAPI.path, stream), r.request(t, chatAPI.path, stream)
	for _, api := range wireAPIs {
		response := r.request(t, api.path, stream)
		response.refused(http.StatusTooManyRequests, "--max-requests")
		apitest.Equal(t, response.Header.Get("Retry-After"), "1")
	}
	for _, path := range []string{"/health", "/metrics", "/v1/models"} {
		r.request(t, path, "").want(http.StatusOK)
	}

	_ = leaving.Body.Close()
	var next *wireResponse
	testenv.Eventually(t, "the place of a client that left", func() bool {
		next = r.request(t, chatAPI.path, stream)
		return next.StatusCode == http.StatusOK
	})
	resume()
	staying.want(http.StatusOK, chatAPI.end)
	next.want(http.StatusOK, chatAPI.end)
}

func TestSlowClientsAreDropped(t *testing.T) {
	script, resume := pausedAnswer()
	const timeout = time.Second
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{Script: script}, Flags: []string{
		"--header-timeout=1s", "--body-timeout=1s", "--keep-alive=100ms",
	}})
	outliving := r.request(t, chatAPI.path, gzipped(anyBody("Colour?", `"stream":true`)), "Content-Encoding", "gzip")
	start := time.Now()
	apitest.Equal(t, r.rawExchange(t, "POST /v1/messages HTTP/1.1\r\nHost: localhost\r\n"), "")
	apitest.Contains(t, r.rawExchange(t, rawPost(messagesAPI.path, 100, "{")), "HTTP/1.1 408", "--body-timeout", `{"type":"error"`)
	if waited := time.Since(start); waited < 2*timeout {
		t.Errorf("both were dropped within %s", waited)
	}
	resume()
	outliving.want(http.StatusOK, chatAPI.end)
}

func TestAClientThatStopsReadingStopsTheEngine(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Flags: []string{"--write-timeout=200ms", "--keep-alive=200ms", "--idle-timeout=1s", "--no-loop-guard"}})
	r.Play(func(enginetest.Request) enginetest.Output { return enginetest.Output{Repeat: "a b "} })
	r.request(t, responsesAPI.path, anyBody("Colour?", `"stream":true`)).until("reasoning_text.delta")
	testenv.Eventually(t, "the client to be dropped", func() bool { return r.Metric("gasket_requests_total", `status="499"`) == 1 })
	r.Legs()
	apitest.Contains(t, r.rawExchange(t, "GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"), "HTTP/1.1 200")
}

func TestAHeldCallIsLimited(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{ContextLength: 1 << 22}, Flags: []string{"--max-held-mib=1", "--no-loop-guard"}})
	r.Play(func(enginetest.Request) enginetest.Output {
		return enginetest.Output{
			Text:   "Easy.</think>\n\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"lookup\">\n<｜DSML｜parameter name=\"city\" string=\"true\">",
			Repeat: r.longestWord(), PerChunk: 4096,
		}
	})
	reply := r.request(t, messagesAPI.path, anyBody("Colour?", anyTools(`{"type":"object"}`))).json(http.StatusOK)
	reply.Expect(t, "stop_reason", `"max_tokens"`, "content.0.thinking", `"Easy."`, "content.1", "")
	apitest.Equal(t, r.Metric("gasket_guards_total", "held_bytes"), 1)
}

// longestWord returns the plain token that makes the most text of the fewest ids.
func (r *Rig) longestWord() (word string) {
	plain := regexp.MustCompile(`^ [a-z]+$`)
	for id := range int32(r.Model.Tokenizer.Size()) {
		if text := r.Model.Tokenizer.Decode([]int32{id}); len(text) > len(word) && plain.MatchString(text) {
			word = text
		}
	}
	return word
}

// Each reference leads to a schema that the model's call fails, so following it would cost the call.
func TestASchemaReadsNoFileAndNoURL(t *testing.T) {
	const remote = `{"const":"fetched"}`
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("gasket fetched %s", r.URL)
		_, _ = io.WriteString(w, remote)
	}))
	defer site.Close()
	file := filepath.Join(t.TempDir(), "city.json")
	if err := os.WriteFile(file, []byte(remote), 0o600); err != nil {
		t.Fatal(err)
	}
	voice, step := agentVoices[0], agentStep{thought: "Easy.", tool: "lookup", arguments: []string{"city", "Oslo"}}
	r := NewRig(t, Setup{Dialect: voice.dialect, Flags: []string{"--strict=parameter"}})
	for _, place := range []string{site.URL + "/city.json", "file://" + file, file} {
		for _, city := range []string{`{"$ref":%q}`, `{"$dynamicRef":%q}`, `{"$schema":%q}`, `{"$id":%q,"$ref":"city.json"}`} {
			schema := `{"type":"object","properties":{"city":` + fmt.Sprintf(city, place) + `},"required":["city"]}`
			r.Play(enginetest.Prefer(voice.write(step, true), voice.write(step, false)))
			reply := r.Chat(Body("Weather?", anyTools(schema)))
			if legs := r.Legs(); len(reply.Calls) != 1 || reply.Calls[0].Arguments != `{"city": "Oslo"}` || len(legs) != 2 {
				t.Errorf("%s: %+v in %d legs", schema, reply, len(legs))
			}
			r.Play(enginetest.Prefer(`Easy.</think>{"city":"Oslo"}`))
			apitest.Equal(t, r.Chat(Body("Weather?", anyFormat(chatAPI, schema))).Content, `{"city":"Oslo"}`)
		}
	}
	r.Play(briefAnswer)
	image := `{"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"` + site.URL + `/a.png"}}]}]}`
	apitest.Equal(t, r.Chat(image).Content, "Blue.")
}

func TestEveryLimitIsDocumentedWithItsDefault(t *testing.T) {
	page, err := os.ReadFile("../../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	help, err := exec.Command(Binary(t), "serve", "--help").Output()
	if err != nil {
		t.Fatal(err)
	}
	flags := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^ +(--(?:max-[a-z-]+|[a-z-]+-(?:timeout|mib)|keep-alive))=(\S+)`).FindAllStringSubmatch(string(help), -1) {
		flags[match[1]] = match[2]
	}
	rows := map[string]string{}
	for _, match := range regexp.MustCompile("(?m)^\\| `(--[a-z-]+)` \\| ([0-9][0-9,s]*)").FindAllStringSubmatch(string(page), -1) {
		rows[match[1]] = strings.ReplaceAll(match[2], ",", "")
	}
	apitest.Equal(t, rows, flags)
	apitest.Equal(t, flags["--max-body-mib"], "64")
}

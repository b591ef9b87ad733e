package e2e

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
)

// wireAPI is one of the three APIs, with the marks by which its clients follow a stream.
type wireAPI struct{ path, keepAlive, failure, end string }

var (
	chatAPI      = wireAPI{"/v1/chat/completions", ": keep-alive", `data: {"error":{`, "data: [DONE]"}
	responsesAPI = wireAPI{"/v1/responses", "event: response.in_progress", "event: response.failed", "event: response.completed"}
	messagesAPI  = wireAPI{"/v1/messages?beta=true", "event: ping", "event: error", "event: message_stop"}
	wireAPIs     = []wireAPI{chatAPI, responsesAPI, messagesAPI}
)

const countTokensPath = "/v1/messages/count_tokens?beta=true"

// anyBody is a request to any of the APIs: each reads the fields that it knows.
func anyBody(question string, members ...string) string {
	return Body(question, append([]string{`"input":` + apitest.Marshal(question)}, members...)...)
}

// anyTools declares a tool named lookup to any of the APIs.
func anyTools(schema string) string {
	return `"tools":[{"type":"function","name":"lookup","strict":true,"parameters":` + schema + `}]`
}

var briefAnswer = enginetest.Say("Easy.</think>Blue.")

// wireResponse is a response whose body is read as far as a test needs.
type wireResponse struct {
	*http.Response
	t      *testing.T
	reader *bufio.Reader
	read   strings.Builder
}

// request sends a POST, or a GET if there is no body. Headers come in pairs.
func (g *Gasket) request(t *testing.T, path, body string, headers ...string) *wireResponse {
	t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(t.Context(), method, g.URL+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request) //nolint:bodyclose // the test's context closes it
	if err != nil {
		t.Fatal(err)
	}
	return &wireResponse{Response: response, t: t, reader: bufio.NewReader(response.Body)}
}

// until reads up to the next line that holds the text.
func (w *wireResponse) until(text string) {
	w.t.Helper()
	for {
		line, err := w.reader.ReadString('\n')
		if w.read.WriteString(line); strings.Contains(line, text) {
			return
		}
		if err != nil {
			w.t.Fatalf("%s: %v before %q, in:\n%s", w.Request.URL.Path, err, text, &w.read)
		}
	}
}

// want checks the status and that the body holds each part, and returns the whole body.
func (w *wireResponse) want(status int, parts ...string) string {
	w.t.Helper()
	if _, err := io.Copy(&w.read, w.reader); err != nil || w.StatusCode != status {
		w.t.Errorf("%s: got %d, %v and %.500s, want %d", w.Request.URL.Path, w.StatusCode, err, &w.read, status)
	}
	apitest.Contains(w.t, w.read.String(), parts...)
	return w.read.String()
}

func (w *wireResponse) json(status int) apitest.JSON {
	w.t.Helper()
	return apitest.Parse(w.t, []byte(w.want(status)))
}

// refused checks for an error in the shape of the request's API, whose message holds each part.
func (w *wireResponse) refused(status int, parts ...string) apitest.JSON {
	w.t.Helper()
	body := w.json(status)
	anthropic := strings.HasPrefix(w.Request.URL.Path, "/v1/messages")
	if body.Text("error.type") == "" || (body.Text("type") == "error") != anthropic || (body.Text("error.code") == "") != anthropic {
		w.t.Errorf("%s: not this API's error: %.500s", w.Request.URL.Path, body)
	}
	apitest.Contains(w.t, body.Text("error.message"), parts...)
	return body
}

// pausedAnswer is a model that writes nothing until resume is called.
func pausedAnswer() (script enginetest.Script, resume func()) {
	step := make(chan struct{})
	return func(request enginetest.Request) enginetest.Output {
		output := briefAnswer(request)
		output.Step = step
		return output
	}, func() { close(step) }
}

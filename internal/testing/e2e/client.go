package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/httpx/sse"
	"gasket/internal/testing/testenv"
)

var client = &http.Client{Timeout: testenv.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Reply is what a Chat Completions client ends up with, streamed or not.
type Reply struct {
	Status int
	Header http.Header
	// Error is the message of a refusal or of an error event, and Code its code.
	Error, Code string
	// Choice is the first of Choices.
	Choice
	Choices   []Choice
	Usage     Usage
	PromptIDs []int32
	// Notes is the member "gasket" as it was sent.
	Notes string
	// Chunks counts a stream's events.
	Chunks int
}

// Choice is one of a reply's answers.
type Choice struct {
	Reasoning, Content string
	Calls              []chat.Call
	Finish             chat.Finish
	IDs                []int32
	Logprobs           []Logprob
}

// Logprob is one token's entry.
type Logprob struct {
	Token   string  `json:"token"`
	Logprob float64 `json:"logprob"`
	Bytes   []int   `json:"bytes"`
}

// Usage is a reply's count of tokens.
type Usage struct {
	Prompt        int `json:"prompt_tokens"`
	Completion    int `json:"completion_tokens"`
	PromptDetails struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

type wireMessage struct {
	Reasoning string `json:"reasoning"`
	Content   string `json:"content"`
	Calls     []struct {
		Index    *int   `json:"index"`
		ID       string `json:"id"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls"`
}

type wireReply struct {
	Choices []struct {
		Index    int         `json:"index"`
		Message  wireMessage `json:"message"`
		Delta    wireMessage `json:"delta"`
		Finish   chat.Finish `json:"finish_reason"`
		IDs      []int32     `json:"token_ids"`
		Logprobs struct {
			Content []Logprob `json:"content"`
		} `json:"logprobs"`
	} `json:"choices"`
	PromptIDs []int32        `json:"prompt_token_ids"`
	Usage     *Usage         `json:"usage"`
	Notes     jsontext.Value `json:"gasket"`
	Error     struct {
		Message string         `json:"message"`
		Code    jsontext.Value `json:"code"`
	} `json:"error"`
}

// Body returns a request with one user message and the given members, such as `"max_tokens":5`.
func Body(question string, members ...string) string {
	text, _ := jsontext.AppendQuote(nil, question)
	return `{` + strings.Join(append([]string{`"messages":[{"role":"user","content":` + string(text) + `}]`}, members...), ",") + `}`
}

// Streamed is the members of a streamed request.
const Streamed = `"stream":true,"stream_options":{"include_usage":true}`

// Chat sends a Chat Completions request. The test fails if the reply is not well formed.
func (g *Gasket) Chat(body string) Reply {
	g.tb.Helper()
	reply, err := Chat(context.Background(), g.URL, body, nil)
	if err != nil {
		g.tb.Errorf("%v, after %+v", err, reply)
	}
	return reply
}

// Chat sends a request to any server. If onChunk is set, it sees the reply after each event of a stream.
func Chat(ctx context.Context, url, body string, onChunk func(*Reply)) (reply Reply, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/chat/completions", strings.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	reply.Status, reply.Header = response.StatusCode, response.Header
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		data, err := io.ReadAll(response.Body)
		err = errors.Join(err, reply.add(data))
		return reply, err
	}
	for events := sse.NewReader(response.Body, 64<<20); ; {
		event, err := events.Next()
		switch {
		case errors.Is(err, io.EOF) && reply.Error != "":
			return reply, nil
		case err != nil:
			return reply, fmt.Errorf("the stream has no ending: %w", err)
		case string(event.Data) == "[DONE]":
			_, err = io.Copy(io.Discard, response.Body)
			return reply, err
		}
		if err := reply.add(event.Data); err != nil {
			return reply, err
		}
		if reply.Chunks++; onChunk != nil {
			onChunk(&reply)
		}
	}
}

func (r *Reply) add(data []byte) error {
	var part wireReply
	if err := json.Unmarshal(data, &part); err != nil {
		return fmt.Errorf("%w in %.200s", err, data)
	}
	r.Error, r.Code = r.Error+part.Error.Message, r.Code+strings.Trim(string(part.Error.Code), `"`)
	r.Notes, r.PromptIDs = r.Notes+string(part.Notes), append(r.PromptIDs, part.PromptIDs...)
	if part.Usage != nil {
		r.Usage = *part.Usage
	}
	for _, from := range part.Choices {
		for len(r.Choices) <= from.Index {
			r.Choices = append(r.Choices, Choice{})
		}
		to := &r.Choices[from.Index]
		to.addMessage(&from.Message)
		to.addMessage(&from.Delta)
		to.Finish, to.IDs, to.Logprobs = to.Finish+from.Finish, append(to.IDs, from.IDs...), append(to.Logprobs, from.Logprobs.Content...)
		r.Choice = r.Choices[0]
	}
	return nil
}

// addMessage joins strings as the SDKs do, so that anything sent twice shows.
func (c *Choice) addMessage(m *wireMessage) {
	c.Reasoning, c.Content = c.Reasoning+m.Reasoning, c.Content+m.Content
	for _, from := range m.Calls {
		if from.Index == nil || *from.Index == len(c.Calls) {
			c.Calls = append(c.Calls, chat.Call{})
		}
		to := &c.Calls[len(c.Calls)-1]
		to.ID, to.Name, to.Arguments = to.ID+from.ID, to.Name+from.Function.Name, to.Arguments+from.Function.Arguments
	}
}

// CloseIdleConnections hangs up on every server, each of which keeps a goroutine for an open connection.
func CloseIdleConnections() { client.CloseIdleConnections() }

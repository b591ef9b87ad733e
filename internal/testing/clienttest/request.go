package clienttest

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// request is the union of the three APIs' requests.
type request struct {
	Stream          bool           `json:"stream"`
	Messages        []message      `json:"messages"`
	Input           []message      `json:"input"`
	Tools           jsontext.Value `json:"tools"`
	ToolChoice      jsontext.Value `json:"tool_choice"`
	MaxTokens       int            `json:"max_tokens"`
	MaxOutputTokens int            `json:"max_output_tokens"`
	TokenIDs        bool           `json:"return_token_ids"`
	ThinkingBudget  int            `json:"thinking_token_budget"`
	Thinking        struct {
		Budget int `json:"budget_tokens"`
	} `json:"thinking"`
}

// message is also a part of one.
type message struct {
	Content jsontext.Value `json:"content"`
	Text    string         `json:"text"`
	Output  string         `json:"output"`
}

func (m message) text() string {
	var text string
	var parts []message
	if json.Unmarshal(m.Content, &text) != nil && json.Unmarshal(m.Content, &parts) == nil {
		for _, part := range parts {
			text += part.text()
		}
	}
	return text + m.Text + m.Output
}

func (r *request) limit() int  { return cmp.Or(r.MaxTokens, r.MaxOutputTokens) }
func (r *request) budget() int { return cmp.Or(r.ThinkingBudget, r.Thinking.Budget) }

func (r *request) texts() []string {
	var texts []string
	for _, m := range append(r.Messages, r.Input...) {
		texts = append(texts, m.text())
	}
	return texts
}

func (r *request) last() string {
	texts := r.texts()
	return texts[len(texts)-1]
}

// LastMessage returns the text of the last message in a request of any API, or "".
func LastMessage(body []byte) string {
	var r request
	if json.Unmarshal(body, &r) != nil || len(r.texts()) == 0 {
		return ""
	}
	return r.last()
}

package relay

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/gateway/backend"
)

// chunk is one event of an upstream's stream.
type chunk struct {
	Choices []choice `json:"choices"`
	Usage   *struct {
		Prompt        int `json:"prompt_tokens"`
		Completion    int `json:"completion_tokens"`
		PromptDetails struct {
			Cached *int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
		CompletionDetails struct {
			Reasoning int `json:"reasoning_tokens"`
		} `json:"completion_tokens_details"`
	} `json:"usage"`
	// Timings are llama.cpp's running counts.
	Timings *struct {
		Cached    int `json:"cache_n"`
		Computed  int `json:"prompt_n"`
		Generated int `json:"predicted_n"`
	} `json:"timings"`
	Error jsontext.Value `json:"error"`
	// Object is "error" in SGLang's flat errors.
	Object string `json:"object"`
}

type choice struct {
	// Message takes the place of Delta in a reply that was not streamed.
	Delta        *delta  `json:"delta"`
	Message      *delta  `json:"message"`
	FinishReason string  `json:"finish_reason"`
	TokenIDs     []int32 `json:"token_ids"`
	Logprobs     struct {
		Content []score `json:"content"`
	} `json:"logprobs"`
}

type delta struct {
	Content          deltaContent `json:"content"`
	Reasoning        string       `json:"reasoning"`
	ReasoningContent string       `json:"reasoning_content"`
	ToolCalls        []toolCall   `json:"tool_calls"`
}

// deltaContent is a delta's content: a string, or the parts in which Mistral sends thoughts and text.
type deltaContent struct{ text, thoughts string }

func (s *deltaContent) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() != '[' {
		return json.UnmarshalDecode(in, &s.text)
	}
	var parts []struct {
		Text     string       `json:"text"`
		Thinking deltaContent `json:"thinking"`
	}
	err := json.UnmarshalDecode(in, &parts)
	var text, thoughts []byte
	for _, part := range parts {
		text, thoughts = append(text, part.Text...), append(thoughts, part.Thinking.text...)
	}
	s.text, s.thoughts = string(text), string(thoughts)
	return err
}

type score struct {
	Token   string  `json:"token"`
	Bytes   []int   `json:"bytes"`
	Logprob float64 `json:"logprob"`
	Top     []score `json:"top_logprobs"`
}

func (c *chunk) isError() bool {
	return c.Object == "error" || len(c.Error) > 0 && c.Error.Kind() != 'n'
}

// usage returns nil if the chunk counts nothing.
func (c *chunk) usage() *chat.Usage {
	switch u, t := c.Usage, c.Timings; {
	case u != nil && u.Prompt+u.Completion > 0:
		usage := &chat.Usage{Prompt: u.Prompt, Completion: u.Completion, Reasoning: u.CompletionDetails.Reasoning}
		if cached := u.PromptDetails.Cached; cached != nil {
			usage.Cached, usage.CachedKnown = *cached, true
		}
		return usage
	case t != nil:
		return &chat.Usage{Prompt: t.Cached + t.Computed, Cached: t.Cached, CachedKnown: true, Completion: t.Generated}
	}
	return nil
}

func (c *choice) output() (reasoning, content string, calls []toolCall, isAny bool) {
	d := cmp.Or(c.Delta, c.Message, &delta{})
	reasoning, content = cmp.Or(d.ReasoningContent, d.Reasoning, d.Content.thoughts), d.Content.text
	return reasoning, content, d.ToolCalls, reasoning != "" || content != "" || len(d.ToolCalls) > 0
}

func (c *choice) appendTokens(tokens []backend.Token) []backend.Token {
	for i := range max(len(c.Logprobs.Content), len(c.TokenIDs)) {
		token := backend.Token{Unscored: true}
		if i < len(c.Logprobs.Content) {
			token = c.Logprobs.Content[i].token()
		}
		if i < len(c.TokenIDs) {
			token.ID = c.TokenIDs[i]
		}
		tokens = append(tokens, token)
	}
	return tokens
}

func (s *score) token() backend.Token {
	token := backend.Token{Text: s.Token, Logprob: s.Logprob}
	if s.Bytes != nil {
		text := make([]byte, len(s.Bytes))
		for i, b := range s.Bytes {
			text[i] = byte(b)
		}
		token.Text = string(text)
	}
	for i := range s.Top {
		token.Top = append(token.Top, s.Top[i].token())
	}
	return token
}

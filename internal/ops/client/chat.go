package client

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
)

type chatRequest struct {
	common
	Messages       []chatMessage  `json:"messages"`
	MaxTokens      int            `json:"max_tokens,omitzero"`
	Tools          []chatTool     `json:"tools,omitempty"`
	ToolChoice     any            `json:"tool_choice,omitzero"`
	StreamOptions  jsontext.Value `json:"stream_options,omitzero"`
	ThinkingBudget int            `json:"thinking_token_budget,omitzero"`
}

type chatTool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type chatMessage struct {
	Role             chat.Role  `json:"role"`
	Content          string     `json:"content"`
	Reasoning        string     `json:"reasoning,omitempty"`
	ReasoningContent string     `json:"reasoning_content,omitempty"`
	Calls            []chatCall `json:"tool_calls,omitempty"`
	CallID           string     `json:"tool_call_id,omitempty"`
}

type chatCall struct {
	Index    *int   `json:"index,omitzero"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func encodeChat(model string, request *Request) any {
	body := chatRequest{
		common: commonOf(model, request), MaxTokens: request.MaxTokens,
		ToolChoice: choiceWords[request.Choice.Mode], ThinkingBudget: request.ThinkingBudget,
	}
	if request.Stream {
		body.StreamOptions = jsontext.Value(`{"include_usage":true}`)
	}
	if request.Choice.Mode == chat.ChoiceNamed {
		body.ToolChoice = chatTool{"function", function{Name: request.Choice.Name}}
	}
	for _, tool := range request.Tools {
		body.Tools = append(body.Tools, chatTool{"function", functionOf(tool)})
	}
	for _, m := range request.Messages {
		message := chatMessage{Role: m.Role, Content: m.Content, Reasoning: m.Reasoning, ReasoningContent: m.Reasoning, CallID: m.CallID}
		for _, call := range m.Calls {
			wire := chatCall{ID: call.ID, Type: "function"}
			wire.Function.Name, wire.Function.Arguments = call.Name, call.Arguments
			message.Calls = append(message.Calls, wire)
		}
		body.Messages = append(body.Messages, message)
	}
	return body
}

// chatChunk is a chunk of a stream, or a whole reply.
type chatChunk struct {
	Object  string         `json:"object"`
	Error   jsontext.Value `json:"error"`
	Choices []struct {
		Delta    chatMessage  `json:"delta"`
		Message  *chatMessage `json:"message"`
		Finish   chat.Finish  `json:"finish_reason"`
		TokenIDs []int32      `json:"token_ids"`
	} `json:"choices"`
	Usage *struct {
		Prompt            int          `json:"prompt_tokens"`
		Completion        int          `json:"completion_tokens"`
		Reasoning         int          `json:"reasoning_tokens"`
		PromptDetails     tokenDetails `json:"prompt_tokens_details"`
		CompletionDetails tokenDetails `json:"completion_tokens_details"`
	} `json:"usage"`
	// Timings is llama.cpp's.
	Timings struct {
		Cached *int `json:"cache_n"`
	} `json:"timings"`
}

func readChat(reply *collector, data []byte) error {
	var chunk chatChunk
	if err := decode(data, &chunk); err != nil {
		return err
	}
	if present(chunk.Error) || chunk.Object == "error" {
		return &Error{Cause: ErrorEvent, Message: errorMessage(data)}
	}
	if usage := chunk.Usage; usage != nil {
		reply.Usage.Prompt, reply.Usage.Completion = usage.Prompt, usage.Completion
		reply.Usage.Reasoning = max(usage.Reasoning, usage.CompletionDetails.Reasoning)
		reply.setCached(usage.PromptDetails.Cached)
	}
	reply.setCached(chunk.Timings.Cached)
	if len(chunk.Choices) == 0 {
		return nil
	}
	choice := &chunk.Choices[0]
	reply.add(cmp.Or(choice.Message, &choice.Delta).piece(len(choice.TokenIDs)))
	switch choice.Finish {
	case "":
	case "error", "abort":
		return &Error{Cause: ErrorEvent, Message: "the reply ended with the finish reason " + string(choice.Finish)}
	default:
		reply.end(choice.Finish)
	}
	return nil
}

func (m *chatMessage) piece(tokens int) piece {
	// A server may send the same reasoning under both names.
	p := piece{reasoning: cmp.Or(m.Reasoning, m.ReasoningContent), content: m.Content, tokens: tokens}
	for i, call := range m.Calls {
		p.calls = append(p.calls, callPiece{*cmp.Or(call.Index, &i), call.ID, call.Function.Name, call.Function.Arguments})
	}
	return p
}

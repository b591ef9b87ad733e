package apitest

import (
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/gateway/api"
	"gasket/internal/testing/chattest"
)

// Conversation returns a seeded request that every API can state exactly.
// Its JSON is compact, because an object, unlike a string of arguments, has no spelling of its own.
func Conversation(seed uint64) *chat.Request {
	req, nesting := chattest.Conversation(seed, chattest.Options{}), api.DefaultLimits().MaxNesting
	for _, m := range req.Messages {
		for i := range m.Calls {
			m.Calls[i].Arguments = string(api.ObjectOf([]byte(m.Calls[i].Arguments), nesting))
		}
	}
	for i := range req.Tools {
		req.Tools[i].Parameters = []byte(api.ObjectOf(req.Tools[i].Parameters, nesting))
	}
	return req
}

// object sorts its keys when it is marshalled, which puts tools after messages and a type after its object's other members.
type object = map[string]any

// ResponsesBody returns a conversation as a request to /v1/responses.
func ResponsesBody(req *chat.Request, stream bool) string {
	input, tools := []object{}, []object{}
	for _, m := range req.Messages {
		if m.Role == chat.ToolResult {
			input = append(input, object{"type": "function_call_output", "call_id": m.CallID, "output": m.Content})
			continue
		}
		if m.Reasoning != "" {
			input = append(input, object{"type": "reasoning", "summary": []object{}, "content": []object{{"type": "reasoning_text", "text": m.Reasoning}}})
		}
		if m.Content != "" {
			input = append(input, object{"role": m.Role, "content": []object{{"type": "input_text", "text": m.Content}}})
		}
		for _, call := range m.Calls {
			input = append(input, object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": call.Arguments})
		}
	}
	for _, tool := range req.Tools {
		tools = append(tools, object{"type": "function", "name": tool.Name, "description": tool.Description, "parameters": tool.Parameters})
	}
	return Marshal(object{"model": req.Model, "input": input, "tools": tools, "stream": stream})
}

// MessagesBody returns a conversation as a request to /v1/messages.
func MessagesBody(req *chat.Request, stream bool) string {
	body := object{"model": req.Model, "stream": stream}
	messages, tools := []object{}, []object{}
	for i, m := range req.Messages {
		switch {
		case i == 0 && m.Role == chat.System:
			body["system"] = m.Content
		case m.Role == chat.ToolResult:
			result := object{"type": "tool_result", "tool_use_id": m.CallID, "content": m.Content}
			messages = append(messages, object{"role": chat.User, "content": []object{result}})
		default:
			messages = append(messages, object{"role": m.Role, "content": blocks(m)})
		}
	}
	for _, tool := range req.Tools {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": tool.Parameters})
	}
	body["messages"], body["tools"] = messages, tools
	return Marshal(body)
}

func blocks(m chat.Message) (blocks []object) {
	if m.Reasoning != "" {
		blocks = append(blocks, object{"type": "thinking", "thinking": m.Reasoning, "signature": "foreign"})
	}
	if m.Content != "" {
		blocks = append(blocks, object{"type": "text", "text": m.Content})
	}
	for _, call := range m.Calls {
		blocks = append(blocks, object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": jsontext.Value(call.Arguments)})
	}
	return blocks
}

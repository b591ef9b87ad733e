package clienttest

import (
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/ops/client"
)

// object is loose on purpose: the client's own types must not be the judge of the client.
type object = map[string]any

// wire writes one reply in one API.
type wire interface {
	whole() object
	begin()
	chunk(text token, count int)
	fail(message string)
	end()
}

var wires = map[string]func(*reply) wire{
	"completions": func(r *reply) wire { return chatWire{r} },
	"responses":   func(r *reply) wire { return responsesWire{r} },
	"messages":    func(r *reply) wire { return &messagesWire{reply: r, index: -1} },
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body)
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, object{"error": object{"message": message}})
}

func (r *reply) event(body object) {
	data, _ := json.Marshal(body)
	if name, named := body["type"]; named {
		r.write(fmt.Sprintf("event: %s\ndata: %s\n\n", name, data))
	} else {
		r.write("data: " + string(data) + "\n\n")
	}
}

func (r *reply) write(text string) {
	fmt.Fprint(r.out, text)
	_ = http.NewResponseController(r.out).Flush()
}

func callID(t token) string { return fmt.Sprint("call_", t.call) }

type chatWire struct{ *reply }

func (w chatWire) message(parts ...token) object {
	message, calls := object{}, []object{}
	for _, t := range parts {
		switch {
		case t.part == client.Content:
			message["content"] = t.text
		case t.part == client.Reasoning && w.server.has(OldReasoningField):
			message["reasoning_content"] = t.text
		case t.part == client.Reasoning:
			message["reasoning"] = t.text
		case t.name != "":
			calls = append(calls, object{"index": t.call, "id": callID(t), "function": object{"name": t.name, "arguments": t.text}})
		default:
			calls = append(calls, object{"index": t.call, "function": object{"arguments": t.text}})
		}
	}
	if len(calls) > 0 {
		message["tool_calls"] = calls
	}
	return message
}

func (w chatWire) counts() any {
	if w.server.has(NoUsage) {
		return nil
	}
	usage := object{
		"prompt_tokens": w.usage.Prompt, "completion_tokens": w.usage.Completion,
		"completion_tokens_details": object{"reasoning_tokens": w.usage.Reasoning},
	}
	if !w.server.has(NoCachedCount) {
		usage["prompt_tokens_details"] = object{"cached_tokens": w.usage.Cached}
	}
	return usage
}

func (w chatWire) whole() object {
	return object{"choices": []object{{"message": w.message(w.parts()...), "finish_reason": w.finish}}, "usage": w.counts()}
}

func (w chatWire) begin() {
	w.event(object{"choices": []object{{"delta": object{"role": "assistant", "content": nil}}}})
}

func (w chatWire) chunk(t token, count int) {
	choice := object{"index": 0, "delta": w.message(t), "finish_reason": nil}
	if w.request.TokenIDs && !w.server.has(NoTokenIDs) {
		choice["token_ids"] = make([]int, count)
	}
	w.event(object{"id": "chatcmpl-8f2d7c1b9a6e4d30", "object": "chat.completion.chunk", "choices": []object{choice}})
}

func (w chatWire) fail(message string) {
	w.event(object{"error": object{"message": message}})
	w.write("data: [DONE]\n\n")
}

func (w chatWire) end() {
	w.event(object{"choices": []object{{"delta": object{}, "finish_reason": w.finish}}})
	w.event(object{"choices": []object{}, "usage": w.counts()})
	w.write("data: [DONE]\n\n")
}

type responsesWire struct{ *reply }

func (responsesWire) item(t token) object {
	switch t.part {
	case client.Reasoning:
		return object{"type": "reasoning", "content": []object{{"type": "reasoning_text", "text": t.text}}}
	case client.Content:
		return object{"type": "message", "content": []object{{"type": "output_text", "text": t.text}}}
	default:
		return object{"type": "function_call", "call_id": callID(t), "name": t.name, "arguments": t.text}
	}
}

func (w responsesWire) whole() object {
	status, output := "completed", []object{}
	if w.finish == chat.FinishLength {
		status = "incomplete"
	}
	for _, t := range w.parts() {
		output = append(output, w.item(t))
	}
	return object{"status": status, "error": nil, "output": output, "usage": object{
		"input_tokens": w.usage.Prompt, "output_tokens": w.usage.Completion,
		"input_tokens_details":  object{"cached_tokens": w.usage.Cached},
		"output_tokens_details": object{"reasoning_tokens": w.usage.Reasoning},
	}}
}

func (w responsesWire) begin() { w.event(object{"type": "response.created"}) }

func (w responsesWire) chunk(t token, _ int) {
	names := map[client.Part]string{client.Reasoning: "reasoning_text", client.Content: "output_text", client.Call: "function_call_arguments"}
	w.event(object{"type": "response." + names[t.part] + ".delta", "delta": t.text})
}

func (w responsesWire) fail(message string) {
	w.event(object{"type": "response.failed", "response": object{"status": "failed", "error": object{"message": message}}})
}

func (w responsesWire) end() {
	for i, t := range w.parts() {
		w.event(object{"type": "response.output_item.done", "output_index": i, "item": w.item(t)})
	}
	whole := w.whole()
	w.event(object{"type": fmt.Sprint("response.", whole["status"]), "response": whole})
}

type messagesWire struct {
	*reply
	open  token
	index int
}

var stopReasons = map[chat.Finish]string{chat.FinishStop: "end_turn", chat.FinishLength: "max_tokens", chat.FinishToolCalls: "tool_use"}

func (*messagesWire) block(t token) object {
	switch t.part {
	case client.Reasoning:
		return object{"type": "thinking", "thinking": t.text}
	case client.Content:
		return object{"type": "text", "text": t.text}
	}
	input := jsontext.Value(t.text)
	if !input.IsValid() {
		input = jsontext.Value("{}")
	}
	return object{"type": "tool_use", "id": callID(t), "name": t.name, "input": input}
}

func (w *messagesWire) counts() object {
	return object{"input_tokens": w.usage.Prompt - w.usage.Cached, "cache_read_input_tokens": w.usage.Cached, "output_tokens": w.usage.Completion}
}

func (w *messagesWire) whole() object {
	content := []object{}
	for _, t := range w.parts() {
		content = append(content, w.block(t))
	}
	return object{"type": "message", "content": content, "stop_reason": stopReasons[w.finish], "usage": w.counts()}
}

func (w *messagesWire) begin() {
	w.event(object{"type": "message_start", "message": object{"type": "message", "usage": w.counts()}})
}

func (w *messagesWire) chunk(t token, _ int) {
	if t.part != w.open.part || t.call != w.open.call {
		w.closeBlock()
		w.open, w.index = token{part: t.part, call: t.call, name: t.name}, w.index+1
		w.event(object{"type": "content_block_start", "index": w.index, "content_block": w.block(w.open)})
	}
	deltas := map[client.Part]object{
		client.Reasoning: {"type": "thinking_delta", "thinking": t.text},
		client.Content:   {"type": "text_delta", "text": t.text},
		client.Call:      {"type": "input_json_delta", "partial_json": t.text},
	}
	w.event(object{"type": "content_block_delta", "index": w.index, "delta": deltas[t.part]})
}

func (w *messagesWire) closeBlock() {
	if w.index >= 0 {
		w.event(object{"type": "content_block_stop", "index": w.index})
	}
}

func (w *messagesWire) fail(message string) {
	w.event(object{"type": "error", "error": object{"message": message}})
}

func (w *messagesWire) end() {
	w.closeBlock()
	w.event(object{"type": "message_delta", "delta": object{"stop_reason": stopReasons[w.finish]}, "usage": object{"output_tokens": w.usage.Completion}})
	w.event(object{"type": "message_stop"})
}

package wire

import (
	"bytes"
	"errors"
	"net/http"

	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine"
)

// ErrNoIDs is an event that has text in place of ids.
var ErrNoIDs = errors.New("it streams text but no token ids, so it is too old for gasket")

// ChoicesDecoder reads the events of the routes that are shaped like OpenAI's completions:
// both of vLLM's, and SGLang's /v1/completions.
func ChoicesDecoder(leg *engine.Leg) Decoder {
	onlyIDs := !leg.Logprobs && leg.Media == nil
	return func(event []byte, chunk *engine.Chunk) error {
		// The first event may tell of the cache, too.
		if onlyIDs && chunk.Generated > 0 {
			if id, ok := loneID(event); ok {
				chunk.IDs, chunk.Generated = append(chunk.IDs, id), chunk.Generated+1
				return nil
			}
		}
		return decodeChoices(event, leg, chunk)
	}
}

// loneID is the short way for most events: one token of a leg that goes on. No string can hold these keys, since its quotes are escaped.
func loneID(event []byte) (int32, bool) {
	_, rest, _ := bytes.Cut(event, []byte(`"finish_reason":null,`))
	_, rest, _ = bytes.Cut(rest, []byte(`"token_ids":[`))
	id, ok := Int(rest[:max(0, bytes.IndexByte(rest, ']'))])
	return int32(id), ok
}

// decodeChoices has a name because loops over iterators allocate inside a closure that gets inlined.
func decodeChoices(event []byte, leg *engine.Leg, chunk *engine.Chunk) error {
	err := ErrMalformed
	for key, value := range Members(event) {
		switch string(key) {
		case "error", "message":
			if !IsNull(value) {
				return ReadFault(event)
			}
		case "choices":
			err = nil
			for choice := range Elements(value) {
				err = decodeChoice(choice, leg, chunk)
			}
		case "usage":
			if leg.Media != nil && chunk.Prompt == 0 {
				chunk.Prompt, _ = Int(Member(value, "prompt_tokens"))
			}
			if cached, ok := Int(Member(Member(value, "prompt_tokens_details"), "cached_tokens")); ok {
				chunk.Cached, chunk.CachedKnown = cached, true
			}
		}
	}
	return err
}

func decodeChoice(choice []byte, leg *engine.Leg, chunk *engine.Chunk) (err error) {
	var ids, text, finish, logprobs []byte
	for key, value := range Members(choice) {
		switch string(key) {
		case "token_ids":
			ids = value
		case "text":
			text = value
		case "finish_reason":
			finish = value
		case "logprobs":
			logprobs = value
		}
	}
	if IsNull(ids) && !IsNull(text) && string(text) != `""` {
		return ErrNoIDs
	}
	held := len(chunk.IDs)
	if chunk.IDs, err = AppendIDs(chunk.IDs, ids); err != nil {
		return err
	}
	chunk.Generated += len(chunk.IDs) - held
	if leg.Logprobs {
		decodeLogprobs(logprobs, leg.TopLogprobs, chunk)
	}
	chunk.Finish, err = ReadFinish(finish)
	return err
}

// ReadFinish reads a raw finish reason as vLLM and SGLang spell it.
func ReadFinish(reason []byte) (engine.Finish, error) {
	switch string(reason) {
	case "", "null":
		return engine.Running, nil
	case `"stop"`:
		return engine.Stopped, nil
	case `"length"`, `"repetition"`:
		return engine.OutOfTokens, nil
	case `"abort"`:
		return engine.Running, errors.New("it aborted the request")
	}
	return engine.Running, &Fault{Status: http.StatusInternalServerError, Message: "Internal server error"}
}

// decodeLogprobs reads either of vLLM's shapes: a list of entries, or parallel arrays.
func decodeLogprobs(logprobs []byte, top int, chunk *engine.Chunk) {
	held := len(chunk.Logprobs)
	for entry := range Elements(Member(logprobs, "content")) {
		chunk.Logprobs = append(chunk.Logprobs, ReadToken(entry, top))
	}
	for value := range Elements(Member(logprobs, "token_logprobs")) {
		if i := len(chunk.Logprobs); i < len(chunk.IDs) {
			chunk.Logprobs = append(chunk.Logprobs, backend.Token{ID: chunk.IDs[i], Logprob: Logprob(value)})
		}
	}
	for alternatives := range Elements(Member(logprobs, "top_logprobs")) {
		var tokens []backend.Token
		for name, value := range Members(alternatives) {
			tokens = append(tokens, backend.Token{ID: namedID(name), Logprob: Logprob(value)})
		}
		if held < len(chunk.Logprobs) {
			chunk.Logprobs[held].Top = Likeliest(tokens, top)
		}
		held++
	}
}

// namedID reads a token that is spelt as token_id:123.
func namedID(name []byte) int32 {
	id, _ := Int(bytes.TrimPrefix(bytes.Trim(name, `"`), []byte("token_id:")))
	return int32(id)
}

package llamacpp

import (
	"cmp"

	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/wire"
)

type decoder struct {
	client *wire.Client
	leg    *engine.Leg
	// text is the latest event's content.
	text []byte
	// waiting are tokens that came without their text. Only a later event tells whether the server stops at them, as it does
	// at its own end tokens and at a --reverse-prompt, or has held back what looked like the start of one.
	waiting []backend.Token
}

// event holds the raw members of one event.
type event struct {
	content, tokens, stop, stopType, predicted, progress, timings, probabilities []byte
}

func (d *decoder) decode(data []byte, chunk *engine.Chunk) error {
	var e event
	for key, value := range wire.Members(data) {
		switch string(key) {
		case "error":
			return wire.ReadFault(data)
		case "content":
			e.content = value
		case "tokens":
			e.tokens = value
		case "stop":
			e.stop = value
		case "stop_type":
			e.stopType = value
		case "tokens_predicted":
			e.predicted = value
		case "tokens_evaluated":
			if d.leg.Media != nil {
				chunk.Prompt, _ = wire.Int(value)
			}
		case "prompt_progress":
			e.progress = value
		case "timings":
			e.timings = value
		case "completion_probabilities":
			e.probabilities = value
		}
	}
	switch {
	case e.stop == nil:
		return wire.ErrMalformed
	case !wire.IsNull(e.progress):
		// Its token count is left over from the slot's last request.
		chunk.Cached, chunk.CachedKnown = wire.Int(wire.Member(e.progress, "cache"))
		if processed, _ := wire.Int(wire.Member(e.progress, "processed")); processed > chunk.Cached && d.leg.Working != nil {
			d.leg.Working()
		}
	case string(e.stop) == "true":
		d.finish(&e, chunk)
	default:
		return d.addTokens(&e, chunk)
	}
	return nil
}

func (d *decoder) finish(e *event, chunk *engine.Chunk) {
	chunk.Finish = engine.OutOfTokens
	switch string(e.stopType) {
	case `"word"`: // the server's own --reverse-prompt
		chunk.Finish, d.waiting = engine.Stopped, nil
	case `"eos"`:
		chunk.Finish = engine.Stopped
	}
	d.release(chunk)
	if predicted, ok := wire.Int(e.predicted); ok {
		chunk.Generated = predicted
	}
	if cached, ok := wire.Int(wire.Member(e.timings, "cache_n")); ok {
		chunk.Cached, chunk.CachedKnown = cached, true
	}
}

func (d *decoder) addTokens(e *event, chunk *engine.Chunk) (err error) {
	held := len(chunk.IDs)
	if chunk.IDs, err = wire.AppendIDs(chunk.IDs, e.tokens); err != nil {
		return err
	}
	expected := chunk.Generated + len(chunk.IDs) - held
	predicted, _ := wire.Int(e.predicted)
	skipped := predicted > expected
	chunk.Generated = cmp.Or(predicted, expected)
	d.text = wire.AppendString(d.text[:0], e.content)
	switch {
	case len(chunk.IDs) == held && len(d.text) > 0:
		return wire.ErrNoIDs
	case len(chunk.IDs) != held+1:
		return nil
	}
	token := backend.Token{Unscored: true}
	for entry := range wire.Elements(e.probabilities) {
		token = wire.ReadToken(entry, d.leg.TopLogprobs)
	}
	token.ID, chunk.IDs = chunk.IDs[held], chunk.IDs[:held]
	if d.leg.Vocabulary != nil {
		return d.take(chunk, token, skipped)
	}
	if skipped {
		return d.client.Errorf(engine.Rejected, "the leg has no vocabulary to restore a lost token from")
	}
	add(chunk, token)
	return nil
}

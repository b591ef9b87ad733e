package llamacpp

import (
	"bytes"
	"cmp"
	"slices"
	"unicode/utf8"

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

// take adds an event's token after those that wait, and those that were not sent. A token that ends inside
// a character gets no event; the next event has the text of both, but only its own id.
func (d *decoder) take(chunk *engine.Chunk, token backend.Token, skipped bool) (err error) {
	vocabulary, text := d.leg.Vocabulary, d.text
	for ; len(text) > 0 && len(d.waiting) > 0; d.waiting, skipped = d.waiting[1:], true {
		if text, err = d.addWaiting(chunk, d.waiting[0], text); err != nil {
			return err
		}
	}
	own := vocabulary.Bytes(token.ID)
	switch {
	case len(text) == 0 && slices.Contains(d.leg.StopIDs, token.ID):
		d.release(chunk)
		add(chunk, token)
	case len(text) == 0 && (len(d.waiting) > 0 || len(own) > 0 && !vocabulary.IsControl(token.ID)):
		d.waiting = append(d.waiting, token)
	case len(text) > 0 && isCutFrom(text, own):
		return d.addText(chunk, text, len(text))
	// Under speculative decoding the count runs ahead, so the text must tell; but not where it stands for invalid bytes.
	case len(text) == 0 || !skipped && (len(own) == 0 || len(text) <= len(own) || bytes.ContainsRune(text, utf8.RuneError)):
		add(chunk, token)
	default:
		// A control token's text is left out, and bytes that are invalid are in the text as U+FFFD.
		lost, shown := bytes.CutSuffix(text, own)
		if err := d.addText(chunk, text, len(lost)); err != nil {
			return err
		}
		if last := len(chunk.IDs) - 1; !shown && !utf8.Valid(own) {
			token.ID, chunk.IDs = chunk.IDs[last], chunk.IDs[:last]
		}
		add(chunk, token)
	}
	return nil
}

// isCutFrom reports whether a reverse prompt that begins inside a token has left only text of it.
func isCutFrom(text, token []byte) bool {
	return len(text) < len(token) && bytes.HasPrefix(token, text)
}

// addWaiting adds a token for which text has come at last, and returns the text after it.
func (d *decoder) addWaiting(chunk *engine.Chunk, token backend.Token, text []byte) (rest []byte, err error) {
	own := d.leg.Vocabulary.Bytes(token.ID)
	before, rest, shown := bytes.Cut(text, own)
	switch {
	case shown:
		err = d.addText(chunk, text, len(before))
		add(chunk, token)
		return rest, err
	case !d.leg.Vocabulary.IsControl(token.ID) && isCutFrom(text, own):
		return nil, d.addText(chunk, text, len(text))
	case utf8.Valid(own):
		add(chunk, token)
	}
	return text, nil
}

// release adds the tokens whose text will never come, as far as they are whole characters.
func (d *decoder) release(chunk *engine.Chunk) {
	for _, token := range d.waiting {
		if !utf8.Valid(d.leg.Vocabulary.Bytes(token.ID)) {
			break
		}
		add(chunk, token)
	}
	d.waiting = nil
}

func add(chunk *engine.Chunk, token backend.Token) {
	if !token.Unscored {
		for _, id := range chunk.IDs[len(chunk.Logprobs):] {
			chunk.Logprobs = append(chunk.Logprobs, backend.Token{ID: id, Unscored: true})
		}
		chunk.Logprobs = append(chunk.Logprobs, token)
	}
	chunk.IDs = append(chunk.IDs, token.ID)
}

// addText adds ids for the first n bytes of text.
func (d *decoder) addText(chunk *engine.Chunk, text []byte, n int) error {
	var ok bool
	if chunk.IDs, ok = spell(d.leg.Vocabulary, chunk.IDs, text, n); !ok {
		return d.client.Errorf(engine.BadOutput, "it wrote a byte that the model's vocabulary cannot spell")
	}
	return nil
}

// spell appends ids for exactly the first n bytes of text: its usual ones as far as they fit, then a token for each byte.
func spell(vocabulary engine.Vocabulary, ids []int32, text []byte, n int) ([]int32, bool) {
	rest := text[:n]
	for _, id := range vocabulary.SpellPlain(string(text)) {
		after, fits := bytes.CutPrefix(rest, vocabulary.Bytes(id))
		if !fits {
			break
		}
		ids, rest = append(ids, id), after
	}
	for _, b := range rest {
		id, ok := byteToken(vocabulary, b)
		if !ok {
			return ids, false
		}
		ids = append(ids, id)
	}
	return ids, true
}

// byteToken searches from the start, which is where vocabularies keep their single bytes.
func byteToken(vocabulary engine.Vocabulary, b byte) (int32, bool) {
	for id := range int32(vocabulary.Size()) {
		if token := vocabulary.Bytes(id); len(token) == 1 && token[0] == b {
			return id, true
		}
	}
	return 0, false
}

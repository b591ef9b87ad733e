package llamacpp

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine"
)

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

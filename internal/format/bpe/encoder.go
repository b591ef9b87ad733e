package bpe

import (
	"math/bits"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"gasket/internal/format/origin"
)

// usualBytesPerToken sizes a buffer for ids, and denseBytesPerToken one that source code should not outgrow either.
const usualBytesPerToken, denseBytesPerToken = 4, 3

// encoder is the working memory of one call. Encoders are pooled, so none needs a lock.
type encoder struct {
	*Tokenizer
	merger
	memo  *memo
	batch [2 * blockBytes]chunk
	// verbatim keeps the text's bytes as they are.
	verbatim bool
	budget   budget
}

// chunk is the text between two sure cuts: one piece, or a few.
type chunk struct {
	end int
	key memoKey
	set *memoSet
}

func (t *Tokenizer) encoder() *encoder {
	if e, ok := t.encoders.Get().(*encoder); ok {
		e.verbatim = false
		return e
	}
	return &encoder{Tokenizer: t, merger: merger{table: &t.merges}, memo: (*memo)(makeTable[memoSet](1 << memoBits))}
}

// encodeAround finds the control tokens and gives what lies between them to segment.
// A segment's ids depend on its bytes alone, whoever wrote them.
func (e *encoder) encodeAround(dst []int32, text origin.Text, segment func([]int32, string) []int32) []int32 {
	e.budget = budget{left: patternTime + time.Duration(len(text.String)*len(e.stages))*patternTimePerByte}
	s, done, from, previous := text.String, 0, 0, none
	upTo := func(end int, next int32) []int32 {
		between := e.strip(previous, s[done:end], next)
		if done == 0 && e.prefix.first && e.wantsPrefix(between) {
			between = " " + between
		}
		return segment(dst, between)
	}
	for i := 0; i <= len(text.Untrusted); i++ {
		untrusted := origin.Span{Start: len(s), End: len(s)}
		if i < len(text.Untrusted) {
			untrusted = text.Untrusted[i]
		}
		for {
			start, end, id := e.controls.find(s[:untrusted.Start], from)
			if id == none {
				break
			}
			dst = append(upTo(start, id), id)
			done, from, previous = end, end, id
		}
		from = untrusted.End
	}
	return upTo(len(s), none)
}

// strip takes off the white space that the added tokens on either side of s drop.
func (e *encoder) strip(before int32, s string, after int32) string {
	if e.strippers == nil || e.verbatim {
		return s
	}
	isSpace := func(r rune) bool { return unicode.IsSpace(r) && (r < utf8.RuneSelf || !e.asciiStrip) }
	if e.strippers[before].RStrip {
		s = strings.TrimLeftFunc(s, isSpace)
	}
	if e.strippers[after].LStrip {
		s = strings.TrimRightFunc(s, isSpace)
	}
	return s
}

func (e *encoder) wantsPrefix(s string) bool {
	if s == "" || e.verbatim {
		return false
	}
	_, added := e.ordinary.longest(s)
	return !e.prefix.unlessThere || added == none && s[0] != ' ' && !strings.HasPrefix(s, spaceMark)
}

// segment appends the ids of text in which no control token counts.
func (e *encoder) segment(dst []int32, s string) []int32 {
	dst = slices.Grow(dst, len(s)/usualBytesPerToken)
	for previous := none; ; {
		start, end, id := e.ordinary.find(s, 0)
		if id == none {
			return e.text(dst, e.strip(previous, s, none))
		}
		dst = append(e.text(dst, e.strip(previous, s[:start], id)), id)
		s, previous = s[end:], id
	}
}

// text appends the ids of text in which no added token counts.
func (e *encoder) text(dst []int32, s string) []int32 {
	if e.prefix.each && e.wantsPrefix(s) {
		s = " " + s
	}
	if e.normalize != nil && !e.verbatim {
		s = e.normalize(s)
	}
	return e.staged(dst, s, e.stages)
}

// scan appends the ids of text that only the scanner has yet to split.
func (e *encoder) scan(dst []int32, s string) []int32 {
	if e.split == nil {
		return e.piece(dst, s)
	}
	if e.byteFallback { // it has no pattern, and so no sure cuts
		return e.pieces(dst, s)
	}
	start, count := 0, 0
	for block := 1; block+blockBytes+memoBytes < len(s); block += blockBytes {
		for cuts := sureCuts(s[block-1:]); cuts != 0; cuts &= cuts - 1 {
			e.batch[count].end = block + bits.TrailingZeros64(cuts)
			count++
		}
		if count > len(e.batch)-blockBytes {
			dst, start = e.chunks(dst, s, start, e.batch[:count])
			count = 0
		}
	}
	dst, start = e.chunks(dst, s, start, e.batch[:count])
	return e.pieces(dst, s[start:])
}

// chunks is the hot loop. It appends the ids of the chunks that follow start, and returns where they end.
// The splitter sees only what the memo lacks.
func (e *encoder) chunks(dst []int32, s string, start int, batch []chunk) ([]int32, int) {
	from := start
	for i := range batch {
		c, window := &batch[i], s[from:from+16]
		c.key = newMemoKey(word(window[:8]), word(window[8:]), min(c.end-from, memoBytes))
		c.set, from = e.memo.set(c.key), c.end
	}
	prefetch(batch)
	for i := range batch {
		c := &batch[i]
		if c.end-start > memoBytes {
			dst = e.pieces(dst, s[start:c.end])
		} else if entry, found := c.set.get(c.key); found {
			dst = entry.appendTo(dst)
		} else {
			at := len(dst)
			dst = e.pieces(dst, s[start:c.end])
			c.set.put(c.key, dst[at:])
		}
		start = c.end
	}
	return dst, start
}

// pieces splits s and appends the ids of each piece. A piece on its own splits no further, so it shares the memo with longer texts.
func (e *encoder) pieces(dst []int32, s string) []int32 {
	var size int
	for ; s != ""; s = s[size:] {
		if size = e.split(s); size > memoBytes {
			dst = e.piece(dst, s[:size])
			continue
		}
		low, high := firstWords(s)
		key := newMemoKey(low, high, size)
		set := e.memo.set(key)
		if entry, found := set.get(key); found {
			dst = entry.appendTo(dst)
			continue
		}
		at := len(dst)
		dst = e.piece(dst, s[:size])
		set.put(key, dst[at:])
	}
	return dst
}

// piece appends the ids of one piece of split text.
func (e *encoder) piece(dst []int32, s string) []int32 {
	if id := e.tokens.findString(s); id != none {
		return append(dst, id)
	}
	return e.mergeText(dst, s)
}

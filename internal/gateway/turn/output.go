package turn

import (
	"slices"
	"sort"
	"unicode/utf8"

	"gasket/internal/format/scan"
	"gasket/internal/gateway/backend"
)

// output is the tokens that make up the reply so far. Their bytes, joined, are what the parser has been fed,
// but for a character that is still incomplete, or for good bytes that a new leg has yet to write again.
type output struct {
	ids []int32
	// ends holds the offset of each token's end.
	ends []int32
	// scores is kept only if the request asked for log-probabilities.
	scores []backend.Token
	scored bool
	// sent counts the tokens that the client has been given.
	sent int
}

func (o *output) count() int { return len(o.ids) }

// offset returns the length in bytes of the first n tokens.
func (o *output) offset(n int) int {
	if n == 0 {
		return 0
	}
	return int(o.ends[n-1])
}

func (o *output) size() int { return o.offset(o.count()) }

func (o *output) add(token backend.Token, length int) {
	o.ids, o.ends = append(o.ids, token.ID), append(o.ends, int32(o.size()+length))
	if o.scored {
		token.Top = slices.Clone(token.Top)
		o.scores = append(o.scores, token)
	}
}

// within counts the tokens that end at or before offset.
func (o *output) within(offset int) int {
	return sort.Search(len(o.ends), func(i int) bool { return int(o.ends[i]) > offset })
}

// boundary counts the tokens up to the last place before offset where both a token and a character of text end.
func (o *output) boundary(text []byte, offset int) int {
	n := o.within(offset)
	for n > 0 && o.offset(n) < len(text) && !utf8.RuneStart(text[o.offset(n)]) {
		n--
	}
	return n
}

// between returns the tokens from index from up to to.
func (o *output) between(from, to int) []backend.Token {
	if o.scored {
		return slices.Clone(o.scores[from:to])
	}
	tokens := make([]backend.Token, to-from)
	for i := range tokens {
		tokens[i].ID = o.ids[from+i]
	}
	return tokens
}

// markSent says that the client has the first n tokens. Their alternatives are most of a reply's memory, and are let go.
func (o *output) markSent(n int) {
	for ; o.scored && o.sent < n; o.sent++ {
		o.scores[o.sent].Top = nil
	}
	o.sent = n
}

// cut keeps the first n tokens, and returns how many it dropped.
func (o *output) cut(n int) int {
	dropped := o.count() - n
	o.ids, o.ends, o.sent = o.ids[:n], o.ends[:n], min(o.sent, n)
	if o.scored {
		o.scores = o.scores[:n]
	}
	return dropped
}

// covering counts the tokens that end inside the spans.
func (o *output) covering(spans []scan.Span) (n int) {
	for _, span := range spans {
		n += o.within(span.End) - o.within(span.Start)
	}
	return n
}

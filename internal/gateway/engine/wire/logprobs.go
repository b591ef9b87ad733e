package wire

import (
	"cmp"
	"slices"

	"gasket/internal/gateway/backend"
)

// ReadToken reads an object with a token's id, its log-probability and up to top alternatives.
func ReadToken(entry []byte, top int) (token backend.Token) {
	named := true
	for key, value := range Members(entry) {
		switch string(key) {
		case "id", "token_id":
			token.ID, named = namedID(value), false
		case "token":
			if named {
				token.ID = namedID(value)
			}
		case "logprob":
			token.Logprob = Logprob(value)
		case "top_logprobs":
			for other := range Elements(value) {
				if top > 0 {
					token.Top = append(token.Top, ReadToken(other, 0))
				}
			}
		}
	}
	token.Top = Likeliest(token.Top, top)
	return token
}

// Likeliest keeps the first n tokens by probability. Engines add the sampled one, and may not sort.
func Likeliest(tokens []backend.Token, n int) []backend.Token {
	slices.SortStableFunc(tokens, func(a, b backend.Token) int { return cmp.Compare(b.Logprob, a.Logprob) })
	return tokens[:min(n, len(tokens))]
}

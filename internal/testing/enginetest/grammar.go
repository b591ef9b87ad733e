package enginetest

import (
	"fmt"
	"regexp"

	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/testing/grammartest"
)

// startUpCheck is a grammar of one literal with no markup. The end of a real call never looks so.
var startUpCheck = regexp.MustCompile(`^root ::= "([[:alnum:]][[:alnum:] _.-]*)"\s*$`)

func checkedLiteral(grammar string) (string, bool) {
	match := startUpCheck.FindStringSubmatch(grammar)
	if match == nil {
		return "", false
	}
	return match[1], true
}

// constraint is a grammar over the scripted model's tokens.
type constraint struct {
	tokenizer Tokenizer
	start     grammartest.Matcher
}

func (s *Server) compile(source string) (*constraint, error) {
	tokenizer := s.config.Tokenizer
	vocabulary := gbnf.Vocabulary{Control: map[string]int32{}, Stop: s.stops, Bytes: tokenizer.Bytes}
	for id := range int32(tokenizer.Size()) {
		if tokenizer.IsControl(id) {
			vocabulary.Control[string(tokenizer.Bytes(id))] = id
		}
	}
	start, err := grammartest.Compile(source, vocabulary)
	if err != nil {
		return nil, fmt.Errorf("a real engine would not run this grammar: %w", err)
	}
	return &constraint{tokenizer, start}, nil
}

func (c *constraint) after(ids []int32) (place grammartest.Matcher, ok bool) {
	place = c.start
	for _, id := range ids {
		if place, ok = place.Accept(id, c.tokenizer.Bytes(id)); !ok {
			return place, false
		}
	}
	return place, true
}

func (c *constraint) accepts(ids []int32) bool {
	place, ok := c.after(ids)
	return ok && place.Done()
}

func (c *constraint) acceptsStart(ids []int32) bool {
	_, ok := c.after(ids)
	return ok
}

func (c *constraint) shortest() (output Output) {
	for _, piece := range c.start.Shortest() {
		if piece.ID < 0 {
			output.IDs = append(output.IDs, c.tokenizer.SpellPlain(piece.Text)...)
		} else {
			output.IDs = append(output.IDs, piece.ID)
		}
	}
	return output
}

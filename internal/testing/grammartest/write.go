package grammartest

import (
	"math/rand/v2"
	"slices"
	"strings"
	"unicode/utf8"

	"gasket/internal/format/grammar/gbnf"
)

// Piece is one token that a rule named, or, with an ID of -1, a run of ordinary text.
type Piece struct {
	ID   int32
	Text string
}

// Join returns the text of the pieces.
func Join(pieces []Piece) string {
	var text strings.Builder
	for _, piece := range pieces {
		text.WriteString(piece.Text)
	}
	return text.String()
}

// Shortest returns the least that completes the grammar from here. It takes no negated token rule.
func (m Matcher) Shortest() []Piece { return m.Random(nil, 0, nil) }

// Random returns a completion that makes about so many free choices and then heads for the end.
// In free text it tries the phrases too.
func (m Matcher) Random(random *rand.Rand, choices int, phrases []string) []Piece {
	w := writer{at: m}
	for choices > 0 {
		top := w.at.Stacks()[random.IntN(len(w.at.Stacks()))]
		if len(w.at.Stacks()) > 1 || top == nil || top.Expr.Kind == gbnf.Class {
			choices--
		}
		switch {
		case top == nil && w.at.Done():
			return w.pieces
		case top == nil || top.Expr.Kind == gbnf.OtherToken:
		case top.Expr.Kind == gbnf.Class && len(phrases) > 0 && random.IntN(2) == 0:
			w.write(Piece{-1, phrases[random.IntN(len(phrases))]})
		default:
			w.write(w.piece(top, random))
		}
	}
	for !w.at.Done() {
		top := slices.MinFunc(w.at.Stacks(), func(a, b *gbnf.Frame) int { return m.remaining(a) - m.remaining(b) })
		if m.remaining(top) >= endless || !w.write(w.piece(top, nil)) {
			break
		}
	}
	return w.pieces
}

type writer struct {
	at     Matcher
	pieces []Piece
}

func (w *writer) write(piece Piece) (ok bool) {
	if w.at, ok = w.at.Accept(piece.ID, []byte(piece.Text)); !ok {
		return false
	}
	if last := len(w.pieces) - 1; last >= 0 && piece.ID < 0 && w.pieces[last].ID < 0 {
		w.pieces[last].Text += piece.Text
	} else {
		w.pieces = append(w.pieces, piece)
	}
	return true
}

// piece returns one character or token for the top of a stack.
func (w *writer) piece(top *gbnf.Frame, random *rand.Rand) Piece {
	if top.Expr.Kind == gbnf.Token {
		return Piece{top.Expr.IDs[0], top.Expr.Text}
	}
	chars := top.Chars(w.at.Partial())
	char := chars[0].Low
	if random != nil {
		span := chars[random.IntN(len(chars))]
		char = span.Low + random.Int32N(min(span.High-span.Low+1, 96))
	} else if chars.Has('a') {
		char = 'a'
	}
	return Piece{-1, string(char)[len(w.at.Partial()):]}
}

const endless = 1 << 30

// remaining counts the characters and tokens of the shortest way to empty a stack.
func (m Matcher) remaining(f *gbnf.Frame) (total int) {
	for changed := len(m.costs) == 0; changed; {
		changed = false
		for name, body := range m.Rules() {
			if cost := m.cost(body, 0); cost < m.cost(new(gbnf.Ref(name)), 0) {
				m.costs[name], changed = cost, true
			}
		}
	}
	for ; f != nil; f = f.Next {
		total += m.cost(f.Expr, f.Done)
	}
	return total
}

func (m Matcher) cost(e *gbnf.Expr, done int) (cost int) {
	switch e.Kind {
	case gbnf.Sequence:
		for i := range e.Items {
			cost += m.cost(&e.Items[i], 0)
		}
	case gbnf.Choice:
		cost = endless
		for i := range e.Items {
			cost = min(cost, m.cost(&e.Items[i], 0))
		}
	case gbnf.Repetition:
		cost = max(e.Min-done, 0) * m.cost(&e.Items[0], 0)
	case gbnf.Reference:
		if known, ok := m.costs[e.Text]; ok {
			return known
		}
		return endless
	case gbnf.Literal:
		return utf8.RuneCountInString(e.Text[done:])
	case gbnf.Class, gbnf.Token:
		return 1
	case gbnf.OtherToken:
		return endless
	}
	return min(cost, endless)
}

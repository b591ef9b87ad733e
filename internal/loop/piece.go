package loop

// class is the set of kinds of bytes in a token.
type class uint8

const (
	letter class = 1 << iota
	digit
	newline
	space
	// symbol is punctuation that code and data have, and prose seldom. An operator is one that a grid lacks.
	symbol
	operator
)

// classes takes every byte beyond ASCII for a letter, since a token may hold part of a character.
var classes = func() (classes [256]class) {
	for b := range classes {
		if lower := b | 0x20; b >= 0x80 || 'a' <= lower && lower <= 'z' {
			classes[b] = letter
		}
	}
	for kind, members := range map[class]string{
		digit: "0123456789", newline | space: "\n", space: " \t\r", symbol: `|(){}[]<>_;\`, symbol | operator: "=+",
	} {
		for _, b := range []byte(members) {
			classes[b] = kind
		}
	}
	return classes
}()

type token struct {
	class           class
	letters, digits int
}

func classify(text []byte) (t token) {
	for _, b := range text {
		kind := classes[b]
		t.class |= kind
		t.letters += int(kind & letter)
		t.digits += int(kind&digit) / int(digit)
	}
	return t
}

const (
	// window is the number of a piece's last tokens that its hash depends on.
	window = 32
	// A piece longer than the window is also judged at one token in sampleRate, chosen by content.
	sampleRate      = 8
	longestUnjudged = 128
)

// piece is the line or sentence being read. One without letters runs on into the next,
// so that a column of numbers is judged by their order.
type piece struct {
	hash                             uint64
	tokens, letters, digits, symbols int
	unjudged                         int
	// tail holds the last bytes that were not space.
	tail uint32
	// stop is set after ".", "!" or "?", which end a sentence if space follows. fullStop ends it in any case.
	stop, fullStop bool
	line           lineKind
}

type lineKind uint8

const (
	lineUnknown lineKind = iota
	lineText
	// lineCode is a row of a table, a comment or a heading, whatever words it holds.
	lineCode
)

func (p *piece) add(code uint64, t token, text []byte) {
	p.hash = p.hash<<(64/window) + code
	p.tokens++
	p.unjudged++
	p.letters += t.letters
	p.digits += t.digits
	if t.class&symbol != 0 {
		p.symbols++
	}
	for _, b := range text {
		if classes[b]&space != 0 {
			continue
		}
		if p.line == lineUnknown {
			p.line = lineText
			if b == '|' || b == '/' || b == '#' {
				p.line = lineCode
			}
		}
		p.tail = p.tail<<8 | uint32(b)
	}
	switch last := byte(p.tail); last {
	case '.', '!', '?':
		p.stop, p.fullStop = true, false
	default:
		p.stop, p.fullStop = false, last >= 0x80 && isFullStop(p.tail&0xffffff)
	}
}

// isFullStop recognises the UTF-8 of 。, ！, ？ and the danda.
func isFullStop(bytes uint32) bool {
	return bytes == 0xe38082 || bytes == 0xefbc81 || bytes == 0xefbc9f || bytes == 0xe0a5a4
}

func (p *piece) endsBefore(next []byte) bool {
	return p.stop && p.letters > 0 && len(next) > 0 && next[0] == ' '
}

func (p *piece) sampled() bool { return p.tokens >= window && scramble(p.hash)>>32%sampleRate == 0 }

func (p *piece) restart() { *p = piece{line: p.line} }

func (p *piece) isProse() bool {
	switch {
	case p.line == lineCode || p.letters < 2*p.digits:
		return false
	case p.stop || p.fullStop:
		return p.symbols*4 <= p.tokens
	}
	return p.letters >= 16 && p.symbols*16 <= p.tokens
}

// scramble spreads the bits of x over the whole word.
func scramble(x uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * odd
	x = (x ^ x>>29) * odd
	return x ^ x>>32
}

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
	// whole is the hash of all its tokens, and recent that of the last window of them.
	whole, recent                    uint64
	tokens, letters, digits, symbols int
	// gaps counts spaces, and the bytes of scripts that may do without them.
	gaps     int
	unjudged int
	// tail holds the last bytes that were not space.
	tail uint32
	// stop is set after ".", "!" or "?", which end a sentence if space follows. fullStop ends it in any case.
	stop, fullStop bool
	// code is set if the piece stands in a line of code or of a table, whatever words it holds.
	code bool
	line line
}

// line tells by its start whether a line is code: it is indented, a comment, a heading or a row of a table.
type line struct {
	begun, code bool
	indent      int
}

func (l *line) add(b byte) {
	switch {
	case b == '\n':
		*l = line{}
	case l.begun:
	case b == ' ':
		l.indent++
	default:
		l.begun, l.code = true, l.indent > 1 || b == '\t' || b == '|' || b == '/' || b == '#'
	}
}

func (p *piece) add(id int32, t token, text []byte) {
	code := scramble(uint64(id) + 1)
	p.whole, p.recent = scramble(p.whole+code), p.recent<<(64/window)+code
	p.tokens++
	p.unjudged++
	p.letters += t.letters
	p.digits += t.digits
	if t.class&symbol != 0 {
		p.symbols++
	}
	for _, b := range text {
		p.line.add(b)
		if b == ' ' || b >= 0x80 {
			p.gaps++
		}
		if classes[b]&space == 0 {
			p.tail, p.code = p.tail<<8|uint32(b), p.line.code
		}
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

func (p *piece) sampled() bool { return p.tokens >= window && scramble(p.recent)>>32%sampleRate == 0 }

func (p *piece) restart() { *p = piece{line: p.line} }

func (p *piece) isProse() bool {
	switch {
	case p.code || p.letters < 2*p.digits:
		return false
	case p.stop || p.fullStop:
		return p.symbols*4 <= p.tokens
	}
	return p.letters >= 16 && p.gaps > 1 && p.symbols*16 <= p.tokens
}

// scramble spreads the bits of x over the whole word.
func scramble(x uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * odd
	x = (x ^ x>>29) * odd
	return x ^ x>>32
}

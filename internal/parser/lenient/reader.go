// Package lenient turns the JSON that models write into strict JSON, as it arrives.
// It accepts only what has one reading: Python's quotes and literals, bare keys,
// raw line breaks in strings and trailing commas.
package lenient

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// maxDepth bounds nesting, as the APIs do for requests.
const maxDepth = 128

// Status says why Read returned.
type Status uint8

// The values of a Status.
const (
	// More means that all input was used, or that what is left is too short to tell.
	More Status = iota
	// Key follows the colon of a member, and Value its value. Depth says in which object.
	Key
	Value
	// Done follows the end of the outermost value.
	Done
	// Invalid means that the next byte cannot go on from what came before.
	Invalid
)

type expecting uint8

const (
	value expecting = iota
	key
	colon
	separator
	inString
	inWord
)

// Reader reads one value. Its zero value reads JSON.
type Reader struct {
	// Quote, if set, delimits strings that have no escapes; keys are then bare, and round brackets may be outermost.
	Quote string
	// IsToken says whether the Quote at an offset is a control token. A string that one opens, only one closes.
	IsToken func(at int) bool

	// DoubledBraces reads {{...}} as one object: Qwen2.5's template shows a call so.
	DoubledBraces bool
	// BareString lets the members of the outermost object be strings with no delimiters.
	BareString bool
	// SawDoubledBrace and SawBareString are set once either has been used.
	SawDoubledBrace, SawBareString bool

	// Out is the strict JSON so far, with the input's own spacing.
	Out []byte
	// Mended is set once the input differs from its own syntax.
	Mended bool

	next  expecting
	open  []container
	comma int // where in Out a comma stands that no member follows yet, or 0
	// start is where in Out the last key or value began, and from where in the input the last string or word did.
	start, from int
	isKey       bool
	key         []byte
	text        text
}

type container struct {
	closer byte
	start  int
	// doubled is set if it opened with two braces, and halfClosed after the first of its last two.
	doubled, halfClosed bool
}

// Depth is the number of open objects and arrays.
func (r *Reader) Depth() int { return len(r.open) }

// LastKey returns the key that the last Key reported.
func (r *Reader) LastKey() string {
	name, _ := jsontext.AppendUnquote(nil, r.key) // a lone surrogate becomes U+FFFD
	return string(name)
}

// LastValue returns the value that the last Value reported.
func (r *Reader) LastValue() []byte { return r.Out[r.start:] }

// AfterValue reports whether a value has just ended, with no comma after it.
func (r *Reader) AfterValue() bool { return r.next == separator }

// LastText returns the input offset of the last string or word.
func (r *Reader) LastText() int { return r.from }

// InDelimitedString reports whether a value that Quote opened is still open.
func (r *Reader) InDelimitedString() bool { return r.next == inString && r.text.quote == 0 && !r.isKey }

// CloseString takes the last n bytes off that value, and closes it and its object.
func (r *Reader) CloseString(n int) {
	r.Out, r.Mended = append(r.Out[:len(r.Out)-n], '"'), true
	r.close()
}

// Settled returns the part of Out that later input cannot change.
func (r *Reader) Settled() []byte {
	if r.comma > 0 {
		return r.Out[:r.comma]
	}
	return r.Out
}

// Read goes on from in[at] and returns how far it got. Every call must pass the same input, perhaps grown.
func (r *Reader) Read(in []byte, at int) (int, Status) {
	for at < len(in) {
		var status Status
		from, was := at, r.next
		switch r.next {
		case inString:
			at, status = r.readString(in, at)
		case inWord:
			at, status = r.readWord(in, at)
		default:
			at, status = r.readPunctuation(in, at)
		}
		if status != More || at == from && r.next == was {
			return at, status
		}
	}
	return at, More
}

func (r *Reader) readPunctuation(in []byte, at int) (int, Status) {
	c := in[at]
	switch {
	case c == ' ' || c == '\n' || c == '\t' || c == '\r':
		r.Out = append(r.Out, c)
		return at + 1, More
	case r.next == colon:
		if c != ':' && (c != '=' || r.Quote == "") {
			return at, Invalid
		}
		r.Out, r.next = append(r.Out, ':'), value
		return at + 1, Key
	case r.closes(c):
		if last := &r.open[len(r.open)-1]; last.doubled && !last.halfClosed {
			last.halfClosed = true
			return at + 1, More
		}
		return at + 1, r.close()
	case len(r.open) > 0 && r.open[len(r.open)-1].halfClosed:
		return at, Invalid
	case c == '{' && r.DoubledBraces && r.next == key && in[at-1] == '{' && !r.open[len(r.open)-1].doubled:
		r.open[len(r.open)-1].doubled, r.SawDoubledBrace, r.Mended = true, true, true
		return at + 1, More
	case r.next == separator:
		if c != ',' {
			return at, Invalid
		}
		r.comma, r.next = len(r.Out), value
		r.Out = append(r.Out, ',')
		if r.inObject() {
			r.next = key
		}
		return at + 1, More
	}
	return r.begin(in, at)
}

func (r *Reader) inObject() bool { return len(r.open) > 0 && r.open[len(r.open)-1].closer != ']' }

func (r *Reader) closes(c byte) bool {
	return len(r.open) > 0 && c == r.open[len(r.open)-1].closer && (r.next != value || !r.inObject())
}

func (r *Reader) close() Status {
	if r.comma > 0 {
		r.Out = append(r.Out[:r.comma], r.Out[r.comma+1:]...)
		r.comma, r.Mended = 0, true
	}
	closer := byte(']')
	if r.inObject() {
		closer = '}'
	}
	r.Out = append(r.Out, closer)
	r.start, r.open = r.open[len(r.open)-1].start, r.open[:len(r.open)-1]
	r.isKey = false
	return r.end()
}

// begin starts a key or a value.
func (r *Reader) begin(in []byte, at int) (int, Status) {
	c := in[at]
	quoted, undecided := r.quoteAt(in, at)
	if undecided {
		return at, More
	}
	r.start, r.isKey, r.comma = len(r.Out), r.next == key, 0
	switch {
	case quoted:
		r.beginString(0, at, r.IsToken != nil && r.IsToken(at))
		return at + len(r.Quote), More
	case c == '"' || c == '\'':
		r.Mended = r.Mended || c == '\'' || r.Quote != ""
		r.beginString(c, at, false)
		return at + 1, More
	case c == '{' || c == '[' || c == '(' && r.Quote != "" && len(r.open) == 0:
		return r.beginContainer(c, at)
	case r.endsWord(c):
		return at, Invalid
	}
	r.next, r.from = inWord, at
	return at, More
}

func (r *Reader) beginContainer(c byte, at int) (int, Status) {
	if r.isKey || len(r.open) == maxDepth {
		return at, Invalid
	}
	opener, closer, next := byte('{'), byte('}'), key
	switch c {
	case '[':
		opener, closer, next = '[', ']', value
	case '(':
		closer, r.Mended = ')', true
	}
	r.open = append(r.open, container{closer: closer, start: len(r.Out)})
	r.Out, r.next = append(r.Out, opener), next
	return at + 1, More
}

// end finishes the key or value that began at r.start.
func (r *Reader) end() Status {
	if r.isKey {
		r.key, r.next = append(r.key[:0], r.Out[r.start:]...), colon
		return More
	}
	r.next = separator
	switch {
	case len(r.open) == 0:
		return Done
	case r.inObject():
		return Value
	}
	return More
}

func (r *Reader) quoteAt(in []byte, at int) (found, undecided bool) {
	if r.Quote == "" || in[at] != r.Quote[0] {
		return false, false
	}
	n := min(len(in)-at, len(r.Quote))
	if string(in[at:at+n]) != r.Quote[:n] {
		return false, false
	}
	return n == len(r.Quote), n < len(r.Quote)
}

// Parse reads text as exactly one value, and says whether that needed mending.
func Parse(text []byte) (strict []byte, mended, ok bool) {
	var r Reader
	in := append(bytes.Clone(bytes.TrimSpace(text)), '\n') // the line break ends a last word
	for at := 0; ; {
		var status Status
		switch at, status = r.Read(in, at); status {
		case Done:
			return r.Out, r.Mended, at == len(in)-1
		case More, Invalid:
			return nil, false, false
		case Key, Value:
		}
	}
}

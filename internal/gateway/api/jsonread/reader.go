// Package jsonread reads a client's JSON in one pass, and names the field where it is wrong.
//
// An agent sends its whole history with every request, nearly all of it in strings. A general decoder
// passes over each string once to check it, once to unquote it and once more for each union type around it.
package jsonread

import (
	"bytes"
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"gasket/chat"
)

// Reader walks one JSON document. The first fault sticks: after it, loops end and values are zero.
// What a Reader returns never points into the document, unless its method says so.
type Reader struct {
	data     []byte
	pos      int
	path     []step
	limits   Limits
	elements int
	scratch  []byte
	// loose records white space, or an escape that may not be the shortest, since Raw last cleared it.
	loose bool
	err   *chat.Error
}

// Limits bound a document.
type Limits struct {
	MaxNesting int
	// MaxItems counts the elements that Array yields, each of which takes far more room decoded than sent.
	MaxItems int
}

// step is one level of the way to the current value: a member's name, or else an element's index.
type step struct {
	name  []byte
	index int
}

// fieldName is what an error may repeat. Any other name can be the user's own text, after a quote that was not escaped.
var fieldName = regexp.MustCompile(`^[\w$]{1,64}$`)

// New returns a Reader of data, which may start with a byte order mark.
func New(data []byte, limits Limits) *Reader {
	return &Reader{data: bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")), limits: limits}
}

// Close checks that the document has ended, and returns the first fault.
func (r *Reader) Close() error {
	if r.Peek(); r.pos < len(r.data) {
		r.malformed()
	}
	if r.err != nil {
		return r.err
	}
	return nil
}

// Failf records a fault in the current value.
func (r *Reader) Failf(format string, args ...any) { r.failIn("", format, args...) }

// Require records that the object just read lacks the named member, unless ok.
func (r *Reader) Require(ok bool, member string) {
	if !ok {
		r.failIn(member, "is required")
	}
}

func (r *Reader) failIn(member, format string, args ...any) {
	if r.err != nil {
		return
	}
	var path strings.Builder
	for _, s := range r.path {
		if s.name == nil {
			path.WriteString("[" + strconv.Itoa(s.index) + "]")
		} else if fieldName.Match(s.name) {
			path.WriteString("." + string(s.name))
		}
	}
	param := strings.Trim(path.String()+"."+member, ".")
	subject := "The request body"
	if param != "" {
		subject = "`" + param + "`"
	}
	r.err = chat.BadRequest(param, "%s %s.", subject, fmt.Sprintf(format, args...))
	r.pos = len(r.data)
}

func (r *Reader) malformed() {
	if r.pos >= len(r.data) {
		r.Failf("is not valid JSON: it ends too early")
	} else {
		r.Failf("is not valid JSON at byte %d", r.pos)
	}
}

// Expected records that the current value is of another type than the one described.
func (r *Reader) Expected(what string) {
	r.Skip() // a value that is not JSON at all is reported as that
	r.Failf("must be %s", what)
}

// Peek returns the first byte of the next value, or 0 at the end.
func (r *Reader) Peek() byte {
	for ; r.pos < len(r.data); r.pos++ {
		c := r.data[r.pos]
		if c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
		r.loose = true
	}
	return 0
}

func (r *Reader) take(c byte) bool {
	if r.Peek() != c {
		return false
	}
	r.pos++
	return true
}

func (r *Reader) need(c byte) bool {
	ok := r.take(c)
	if !ok {
		r.malformed()
	}
	return ok
}

// open enters an object or array at that depth, and reports whether it holds anything.
func (r *Reader) open(depth int, closer byte) bool {
	if depth >= r.limits.MaxNesting {
		r.Failf("is nested deeper than %d levels (--max-nesting)", r.limits.MaxNesting)
		return false
	}
	r.pos++
	return !r.take(closer)
}

func (r *Reader) next(closer byte) bool {
	if r.take(',') {
		return true
	}
	r.need(closer)
	return false
}

// name reads a member's name and its colon. The result may point into the document.
func (r *Reader) name() []byte {
	if r.Peek() != '"' {
		r.malformed()
		return nil
	}
	name, borrowed := r.unquote()
	if !borrowed {
		name = bytes.Clone(name)
	}
	r.need(':')
	return name
}

// Object yields the name of each member that is not null; the name is valid during that round only.
// A value that the loop does not read is skipped. The loop must not end early, except after a fault.
func (r *Reader) Object() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if r.Peek() != '{' {
			r.Expected("an object")
			return
		}
		for more := r.open(len(r.path), '}'); more; more = r.next('}') {
			name := r.name()
			start := r.enter(step{name: name})
			if r.err != nil || r.Peek() != 'n' && !yield(name) {
				return
			}
			r.leave(start)
		}
	}
}

// Array yields the index of each element, under the same rules as Object. Nulls are yielded too.
func (r *Reader) Array() iter.Seq[int] {
	return func(yield func(int) bool) {
		if r.Peek() != '[' {
			r.Expected("an array")
			return
		}
		for i, more := 0, r.open(len(r.path), ']'); more; i, more = i+1, r.next(']') {
			start := r.enter(step{index: i})
			if r.elements++; r.elements > r.limits.MaxItems {
				r.Failf("is beyond the limit of %d items in a request (--max-items)", r.limits.MaxItems)
			}
			if !yield(i) {
				return
			}
			r.leave(start)
		}
	}
}

func (r *Reader) enter(s step) (start int) {
	r.path = append(r.path, s)
	r.Peek()
	return r.pos
}

func (r *Reader) leave(start int) {
	if r.pos == start {
		r.Skip()
	}
	r.path = r.path[:len(r.path)-1]
}

// Tag looks ahead for a string member of the next object, such as its type, and reads nothing.
// It returns "" if there is none. Clients put it near the start, so this costs little.
func (r *Reader) Tag(member string) (tag string) {
	if r.Peek() != '{' {
		return ""
	}
	start := r.pos
	for more := r.open(len(r.path), '}'); more; more = r.next('}') {
		if string(r.name()) == member && r.Peek() == '"' {
			tag = r.String()
			break
		}
		r.skip(len(r.path) + 1)
	}
	if r.err == nil {
		r.pos = start
	}
	return tag
}

// Has looks ahead for a member of the next object that is not null and whose name matches, and reads nothing.
func (r *Reader) Has(match func(name string) bool) (found bool) {
	if r.Peek() != '{' {
		return false
	}
	start := r.pos
	for more := r.open(len(r.path), '}'); more; more = r.next('}') {
		if found = match(string(r.name())) && r.Peek() != 'n'; found {
			break
		}
		r.skip(len(r.path) + 1)
	}
	if r.err == nil {
		r.pos = start
	}
	return found
}

// Visit calls read at the named member of the document's top object, and then comes back to the current place.
func (r *Reader) Visit(member string, read func()) {
	if r.err != nil {
		return
	}
	pos, path := r.pos, r.path
	r.pos, r.path = 0, nil
	for name := range r.Object() {
		if string(name) == member {
			read()
		}
	}
	if r.path = path; r.err == nil {
		r.pos = pos
	}
}

// Skip checks the next value and passes over it.
func (r *Reader) Skip() { r.skip(len(r.path)) }

func (r *Reader) skip(depth int) {
	switch r.Peek() {
	case '"':
		r.skipString()
	case '{':
		for more := r.open(depth, '}'); more; more = r.next('}') {
			r.skipString()
			r.need(':')
			r.skip(depth + 1)
		}
	case '[':
		for more := r.open(depth, ']'); more; more = r.next(']') {
			r.skip(depth + 1)
		}
	case 't':
		r.literal("true")
	case 'f':
		r.literal("false")
	case 'n':
		r.literal("null")
	default:
		r.number()
	}
}

func (r *Reader) literal(word string) {
	if end := r.pos + len(word); end <= len(r.data) && string(r.data[r.pos:end]) == word {
		r.pos = end
	} else {
		r.malformed()
	}
}

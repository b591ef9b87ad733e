package reader

import (
	"slices"
	"strings"
	"unicode/utf8"

	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// Call is a call as the model wrote it.
type Call struct {
	Name string
	// Tool is nil unless the name is declared.
	Tool      *Tool
	Arguments []Argument
	// Object holds the arguments as JSON in the model's own spacing, if it wrote an object.
	Object []byte
	// Form is the one in which the call is written. It is nil for the dialect's own.
	Form *spec.Calls
}

// Argument is one of a call's arguments.
type Argument struct {
	Key   string
	Value []byte
	Form  Form
	// End is the offset at which the value ends.
	End int
	// Children are the tags that the value is made of, if it is nested. Of these, IsItem marks those that can be an array's.
	Children []Argument
	IsItem   bool
	// MayNest is set where an empty array or object is written as no text.
	MayNest bool
}

// Form says what is known of a value from the way that it is written.
type Form uint8

// The forms. All but JSON are raw text, which the schema has yet to type.
const (
	Untyped Form = iota
	// String and NonString are so by the word of their tag.
	String
	NonString
	// Items and Members are nested values that their tag calls an array or an object.
	Items
	Members
	JSON
)

// Has reports whether the call has an argument of that key.
func (c *Call) Has(key string) bool {
	return slices.ContainsFunc(c.Arguments, func(a Argument) bool { return a.Key == key })
}

// Awaits reports whether the tool declares key, and the call does not have it yet.
func (c *Call) Awaits(key string) bool { return c.Tool.Has(key) && !c.Has(key) }

// LacksRequired reports whether a required argument is missing.
func (c *Call) LacksRequired() bool {
	return c.Tool != nil && slices.ContainsFunc(c.Tool.Schema.Required(), func(key string) bool { return !c.Has(key) })
}

// Status is how far a CallReader has got.
type Status uint8

// The values of a Status. The last two are final.
const (
	More Status = iota
	Done
	Fault
)

// maxArguments keeps the search for a repeated key short.
const maxArguments = 4096

// CallReader reads one call as it arrives, and looks at each byte of a value once. Its state is plain data.
type CallReader struct {
	Call Call
	// At is where the next element begins. When the call is Done, that is its end.
	At     int
	Status Status
	// Continues is set if the call is Done, and the next of its list or their closer follows.
	Continues bool

	syntax *Syntax
	tools  *Tools
	// inBlock is set for a later call of a list.
	inBlock bool
	state   state
	// object is where the arguments' opening brace stands, and value is the one being read.
	object int
	value  value
}

type state uint8

const (
	inHead state = iota
	beforeArgument
	inValue
	inTail
)

// NewCallReader returns a reader of the call that begins at an offset.
func NewCallReader(syntax *Syntax, tools *Tools, at int, inBlock bool) CallReader {
	return CallReader{syntax: syntax, tools: tools, At: at, inBlock: inBlock}
}

// Read goes on as far as the output allows.
func (r *CallReader) Read(output *scan.Output) Status {
	for r.Status == More {
		c := output.From(r.At)
		var next state
		var ok bool
		isTagged, isPython := r.syntax.Calls.Style == spec.TaggedArguments, r.syntax.Calls.Style == spec.PythonArguments
		switch {
		case r.state == inHead:
			next, ok = beforeArgument, r.readHead(&c)
		case r.state == beforeArgument && isTagged:
			next, ok = r.readOpener(&c)
		case r.state == beforeArgument && isPython:
			next, ok = r.readKeyword(&c)
		case r.state == inValue && isPython:
			next, ok = beforeArgument, r.readPython(&c)
		case r.state == beforeArgument:
			next, ok = r.readKey(&c)
		case r.state == inValue && isTagged:
			next, ok = beforeArgument, r.readTagged(&c)
		case r.state == inValue:
			next, ok = beforeArgument, r.readMember(&c)
		default:
			ok = r.readTail(&c)
		}
		switch {
		case c.Waits():
			return More
		case !ok:
			r.Status = Fault
		case r.state == inTail:
			r.At, r.Status = c.At, Done
		default:
			r.At, r.state = c.At, next
		}
	}
	return r.Status
}

// readHead finds the form of the call.
func (r *CallReader) readHead(c *scan.Cursor) bool {
	for _, form := range r.syntax.Forms {
		if c.At = r.At; r.inBlock {
			form.between.Takes(c)
		} else if len(form.blockOpen) > 0 && !form.blockOpen.Takes(c) {
			continue
		}
		name, ok := form.head(c, r.tools)
		if ok = ok && form.seesBody(c); c.Waits() {
			return false
		}
		if !ok {
			continue
		}
		if r.syntax, r.Call.Form, r.object = form, &form.Calls, c.At; form.Calls.Style != spec.TaggedArguments {
			c.At++
		}
		return name == "" || r.setName(name)
	}
	return false
}

func (r *CallReader) setName(name string) bool {
	// A name with a declared one inside it may be that one, decorated.
	tool := r.tools.Find(name)
	if tool == nil && slices.ContainsFunc(r.tools.Names(), func(declared string) bool { return strings.Contains(name, declared) }) {
		return false
	}
	r.Call.Name, r.Call.Tool = name, tool
	return true
}

// GoodArguments returns how many arguments are certainly right. A quote may have ended a JSON string too early, unless a key of the tool follows.
func (r *CallReader) GoodArguments() int {
	if r.state == beforeArgument && r.syntax.Calls.Style != spec.TaggedArguments && !r.Call.Awaits(r.value.key) {
		return max(0, len(r.Call.Arguments)-1)
	}
	return len(r.Call.Arguments)
}

// readTail demands a marker after a call that ends in none, and after one that stands in a block.
func (r *CallReader) readTail(c *scan.Cursor) bool {
	s := r.syntax
	m, ok := s.tail.Follows(c, r.tools.Names())
	if name := string(c.Bytes(m.Word)); !ok && len(s.tail) > 0 || c.Waits() || name != "" && name != r.Call.Name && (r.Call.Name != "" || !r.setName(name)) {
		return false
	}
	if end := c.At; s.Calls.Listed {
		r.Continues = s.BlockEnd(c) || s.SeesCall(c, r.tools)
		c.At = end
	}
	switch {
	case r.Continues || len(s.blockClose) > 0:
		return r.Continues
	case s.Framed:
		// The call may have ended too early: {"a": 1}, "b": 2}
		rest := c.From(c.At)
		rest.TakeSpace()
		isOver := rest.AtEnd() || s.Marker(&rest) != nil
		c.RanOut = c.RanOut || rest.RanOut
		return isOver || !SeesCode(&rest) && !rest.Sees(":") && (s.Calls.Style != spec.TaggedArguments || s.HasCloser())
	case s.Messages != nil:
		marker := s.Marker(c)
		return marker != nil && marker.Role.EndsMessage() || c.AtEnd()
	}
	// A closer may have come too early.
	return r.Call.Object != nil || !r.Call.LacksRequired() && (s.Calls.Style != spec.TaggedArguments || !SeesCode(c))
}

// SeesCode reports whether punctuation comes next with which no prose begins. After a call's closer, it shows that the
// closer may be part of a value: </tool_call>"""
func SeesCode(c *scan.Cursor) bool { return strings.IndexByte("\"'`\\,;)]}", c.Peek()) >= 0 }

// add records the value that has just been read.
func (r *CallReader) add(text []byte, end int) bool {
	if !utf8.Valid(text) || !utf8.ValidString(r.value.key) || r.Call.Has(r.value.key) || len(r.Call.Arguments) == maxArguments {
		return false
	}
	r.Call.Arguments = append(r.Call.Arguments, Argument{Key: r.value.key, Value: text, Form: r.value.form, End: end, MayNest: r.syntax.Calls.Parameter.Nested()})
	return true
}

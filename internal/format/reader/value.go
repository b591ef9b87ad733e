package reader

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/format/lenient"
	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// value is the argument that is being read. It begins at the reader's At.
type value struct {
	key  string
	form Form
	// scanned is how far it has been looked at, and marker where the first marker in one of its strings stands.
	scanned, marker int
	depth           int
	inString        bool
	// quote has opened the Python string that is being read.
	quote   string
	isCDATA bool
	// open has the nested tags that await their closers, and textFrom is where the last tag ended.
	open     []Argument
	textFrom int
}

// maxKey bounds a key in JSON, which is read again as each token comes. The mender takes a longer one.
const maxKey = 1024

// readKey reads an object up to its next value, or to its end.
func (r *CallReader) readKey(c *scan.Cursor) (state, bool) {
	quote := r.syntax.Calls.Quote
	if c.TakeSpace(); c.Take("}") {
		if quote == "" {
			r.Call.Object = c.Text[r.object:c.At]
		}
		return inTail, true
	}
	if len(r.Call.Arguments) > 0 && !c.Take(",") {
		return 0, false
	}
	c.TakeSpace()
	var key []byte
	if start := c.At; quote != "" {
		bare := lenient.Reader{Cursor: c, Quote: quote}
		if key = bare.BareKey(r.Call.Tool.Keys()); !r.Call.Tool.Has(string(key)) && bytes.ContainsAny(key, `"'`) {
			return 0, false
		}
	} else if c.Take(`"`) {
		c.TakeWhile(maxKey, func(b byte) bool { return b != '"' && b != '\n' })
		if c.Take(`"`) && jsontext.Value(c.Text[start:c.At]).IsValid() {
			key = []byte(lenient.Unquote(c.Text[start:c.At]))
		}
	}
	c.TakeSpace()
	ok := len(key) > 0 && c.Take(":")
	c.TakeSpace()
	r.value = value{key: string(key), form: JSON, scanned: c.At}
	return inValue, ok
}

// readMember finds where a member's value ends, and then checks it.
func (r *CallReader) readMember(c *scan.Cursor) bool {
	quote := r.syntax.Calls.Quote
	if !r.skim(c, quote) {
		return false
	}
	text := bytes.TrimRight(c.Text[r.At:c.At], " \t\r\n")
	end := r.At + len(text)
	if quote != "" {
		bare := lenient.Reader{Cursor: new(c.From(r.At)), Quote: quote, QuoteClose: r.syntax.Calls.QuoteClose}
		if !bare.Value() || bare.Mended || bare.At != end {
			return false
		}
		text = bare.Out
	}
	return jsontext.Value(text).IsValid(jsontext.AllowInvalidUTF8(true)) && r.add(text, end)
}

// skim moves the cursor to the comma or brace after a value. It stops early at what no value can hold.
func (r *CallReader) skim(c *scan.Cursor, quote string) bool {
	v, starts := &r.value, &r.syntax.Starts
	for c.At = v.scanned; ; v.scanned = c.At {
		for v.inString && c.At < len(c.Text) && !starts[c.Text[c.At]] && !specialInString[c.Text[c.At]] {
			c.At++
		}
		v.scanned = c.At
		b, marker, awaited := c.Peek(), r.syntax.Marker(c), quote
		if v.inString {
			awaited = r.syntax.Calls.QuoteClose
		}
		switch {
		case c.RanOut:
			return false
		case quote == "" && b == '"' || marker != nil && marker.Text == awaited:
			v.inString = !v.inString
			c.At += max(1, len(awaited))
			continue
		case v.inString && quote == "" && b == '\\':
			if c.At++; c.AtEnd() {
				return false
			}
		case v.inString && (quote != "" || b >= ' '):
			if marker != nil && v.marker == 0 {
				v.marker = c.At
			}
		case v.depth == 0 && (b == ',' || b == '}') && !v.inString:
			return true
		case b == '{' || b == '[':
			v.depth++
		case b == '}' || b == ']':
			v.depth--
		case v.inString || marker != nil || v.depth < 0 || quote == "" && strings.IndexByte(" \t\r\n,:+-.0123456789Eaeflnrstu", b) < 0:
			return false
		}
		c.At++
	}
}

var specialInString = func() (special [256]bool) {
	for b := range special {
		special[b] = b < ' ' || b == '"' || b == '\\'
	}
	return special
}()

// maxCloser is the longest that a damaged closer is taken to be.
const maxCloser = 64

// Open returns the start of the raw text that is being read, as far as no later byte or repair can take it back.
func (r *CallReader) Open(output *scan.Output) (a Argument, ok bool) {
	v, quote := &r.value, r.syntax.Calls.Quote
	if r.state != inValue || v.isCDATA || len(v.open) > 1 || len(v.open) == 1 && v.textFrom > r.At || v.form == JSON && (quote == "" || !v.inString || v.depth > 0) {
		return a, false
	}
	a = Argument{Key: v.key, Value: output.Text[r.At+len(quote) : r.settled(output, r.At+len(quote))], Form: v.form}
	if quote != "" {
		a.Form = JSON
	}
	return a, true
}

// ObjectSoFar returns the start of the arguments, if the model writes them as JSON.
func (r *CallReader) ObjectSoFar(output *scan.Output) ([]byte, bool) {
	switch {
	case r.syntax.Calls.Style != spec.JSONArguments || r.state == inHead:
		return nil, false
	case r.state == inValue:
		return output.Text[r.object:r.settled(output, r.At)], true
	case len(r.Call.Arguments) > 0:
		return output.Text[r.object:r.Call.Arguments[len(r.Call.Arguments)-1].End], true
	}
	return nil, true
}

// settled returns the end of the value so far, less what may turn out to be its closer.
func (r *CallReader) settled(output *scan.Output, start int) int {
	end := r.value.scanned
	if r.value.marker > 0 {
		end = r.value.marker
	}
	if r.value.form != JSON {
		from := max(start, end-maxCloser)
		if tag := bytes.IndexByte(output.Text[from:end], '<'); tag >= 0 {
			end = from + tag
		}
	}
	for n := 0; n < maxCloser && end > start && strings.IndexByte("\n},", output.Text[end-1]) >= 0; n++ {
		end--
	}
	return max(start, end)
}

// FirstKey returns the key of the first argument, once that has been read.
func (r *CallReader) FirstKey() (string, bool) {
	if len(r.Call.Arguments) > 0 {
		return r.Call.Arguments[0].Key, true
	}
	return r.value.key, r.state == inValue
}

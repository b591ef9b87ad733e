package reader

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/format/lenient"
	"gasket/internal/format/scan"
)

// readKeyword reads a Python call up to its next value, or to its end.
func (r *CallReader) readKeyword(c *scan.Cursor) (state, bool) {
	c.TakeSpace()
	isSeparated := len(r.Call.Arguments) == 0 || c.Take(",")
	if c.TakeSpace(); c.Take(")") {
		return inTail, true
	}
	key, ok := lenient.Keyword(c, r.Call.Tool.Keys())
	r.value = value{key: key, form: JSON, scanned: c.At}
	return inValue, ok && isSeparated
}

// readPython finds where a value ends, and then turns it into JSON.
func (r *CallReader) readPython(c *scan.Cursor) bool {
	if !r.skimPython(c) {
		return false
	}
	end := r.At + len(bytes.TrimRight(c.Text[r.At:c.At], " \t\r\n"))
	python := lenient.Reader{Cursor: new(c.From(r.At)), Python: true}
	return python.Value() && python.At == end && jsontext.Value(python.Out).IsValid() && r.add(python.Out, end)
}

// skimPython moves the cursor to the comma or parenthesis after a value. It stops early at what no value can hold.
func (r *CallReader) skimPython(c *scan.Cursor) bool {
	v := &r.value
	for c.At = v.scanned; ; v.scanned = c.At {
		b, quote := c.Peek(), v.quote
		if quote == "" {
			quote = lenient.PythonQuote(c)
		}
		isQuote := quote != "" && c.Take(quote)
		switch {
		case c.Waits() || !isQuote && c.AtEnd():
			return false
		case isQuote && v.quote == "":
			v.quote = quote
			continue
		case isQuote:
			v.quote = ""
			continue
		case v.quote != "" && b == '\\':
			if c.At++; c.AtEnd() {
				return false
			}
		case v.quote != "":
		case v.depth == 0 && (b == ',' || b == ')'):
			return true
		case strings.IndexByte("([{", b) >= 0:
			v.depth++
		case strings.IndexByte(")]}", b) >= 0 && v.depth > 0:
			v.depth--
		case !scan.IsNameByte(b) && !scan.IsSpace(b) && b != ',' && b != '+':
			return false
		}
		c.At++
	}
}

package mend

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/format/lenient"
	"gasket/internal/format/reader"
	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// readObject reads arguments that are written as an object, in an envelope if one is due.
func (m *mender) readObject() Fault {
	r := lenient.Reader{Cursor: m.c, DoubledBraces: true}
	var fault Fault
	if m.Calls.Enveloped && (m.Messages != nil || m.Name == "") || m.Name == "" {
		fault = m.readEnvelope(&r)
	} else {
		r.Quote, r.QuoteClose = m.Calls.Quote, m.Calls.QuoteClose
		fault = m.readMembers(&r)
	}
	// {'public': False,} and a JSON body in a format of tags
	m.Repairs.Note(MendedArguments, r.Mended || m.Calls.Style == spec.TaggedArguments)
	m.complete = fault == ""
	return fault
}

// readEnvelope reads {"name": …, "arguments": …} and its kin.
func (m *mender) readEnvelope(r *lenient.Reader) (fault Fault) {
	named, membersEnd := false, 0
	var member func(key string) bool
	member = func(key string) bool {
		isOwn := strings.Contains(m.Calls.Head+m.Calls.Tail, `"`+key+`"`)
		isArguments := isWrapperKey(key) || key != "" && key == m.Calls.ArgumentsKey
		switch start := len(r.Out); {
		case !named && m.Calls.Enveloped && m.Calls.NameKey == "" && m.Calls.ArgumentsKey == "" && !isOwn: // {"run_shell": {…}}
			if named, fault = true, m.setName(key, true); fault == "" {
				fault, membersEnd = m.readMembers(r), r.At
			}
		case (key == "function" || isOwn) && key != m.Calls.ArgumentsKey && r.Sees("{"): // {"type": "function", "function": {…}}
			r.Mended = r.Mended || !isOwn
			return r.Object(nil, member)
		case !named && (key == "name" || key == "tool" || key == "function" || key != "" && key == m.Calls.NameKey) && (!isOwn || key == m.Calls.NameKey):
			addressed := m.Name
			if line := r.From(r.At); line.Take(`"`) && len(line.TakeUntil("\"\n")) > 0 && !line.Sees(`"`) && !line.RanOut {
				m.setName(string(r.Text[r.At+1:line.At]), false) // the name runs away
				fault = BadName
				return false
			}
			if named, r.Mended = r.Value(), r.Mended || key != cmp.Or(m.Calls.NameKey, "name"); !named {
				return false
			}
			if fault = m.setName(lenient.Unquote(r.Out[start:]), true); fault == "" && addressed != "" && addressed != m.Name {
				m.Tool, fault = nil, BadName
			}
		case isArguments && m.Object == nil && (named || m.sure || m.Framed):
			r.Mended = r.Mended || !isOwn // "parameters": {…}
			fault, membersEnd = m.readMembers(r), r.At
		case key == "id" || key == "type" || isOwn && !isArguments && key != m.Calls.NameKey:
			return r.Value()
		default:
			fault = BadArguments
		}
		return fault == ""
	}
	if !r.Object(nil, member) && fault == "" {
		// The outer brace is missing: {"name": "find_parcel", "arguments": {"code": "QX"}</tool_call>
		if membersEnd == 0 || len(bytes.TrimSpace(r.Text[membersEnd:r.At])) > 0 || !r.AtEnd() && !r.Sees("<") {
			fault = BadArguments
		}
		r.Mended = true
	}
	switch {
	case m.Name == "" && (fault == "" || !named):
		return BadName
	case fault == "" && m.Object == nil && (m.LacksRequired() || !m.sure && !m.marked):
		return BadArguments
	case fault == "" && !m.sure && m.Has("properties") && !m.Tool.Has("properties"):
		return NoCall // a tool's definition
	case m.Object == nil:
		m.Object = []byte("{}")
	}
	return fault
}

// readMembers reads the object of the arguments itself.
func (m *mender) readMembers(r *lenient.Reader) (fault Fault) {
	start := len(r.Out)
	switch {
	case r.Take("null"):
		m.Object, r.Mended = []byte("{}"), true
		return ""
	case r.Sees(`"`) || r.Sees("'"): // "arguments": "{\"line\": \"ls\"}"
		if r.Mended = true; !r.Value() {
			return BadArguments
		}
		inner := lenient.Reader{Cursor: new((&scan.Output{Text: []byte(strings.TrimSpace(lenient.Unquote(r.Out[start:]))), Done: true}).From(0))}
		if !inner.Sees("{") || m.readMembers(&inner) != "" || !inner.AtEnd() {
			return BadArguments
		}
		return ""
	}
	members := 0
	ok := r.Object(m.Tool.Keys(), func(key string) bool {
		at, from := r.At, len(r.Out)
		if !r.Value() && !m.readBareString(r, key, at, from) {
			return false
		}
		members++
		value := bytes.Clone(r.Out[from:])
		return jsontext.Value(value).IsValid(jsontext.AllowInvalidUTF8(true)) && m.add(reader.Argument{Key: key, Value: value, Form: reader.JSON}) == ""
	})
	if m.Object = r.Out[start:]; !ok || !utf8.Valid(m.Object) {
		return BadArguments
	}
	if r.Quote != "" || members > len(m.Arguments) {
		m.Object, _ = Object(&reader.Call{Arguments: m.Arguments})
	}
	return ""
}

// readBareString reads a string that lacks its Quotes, or the second of them, where its end is certain.
func (m *mender) readBareString(r *lenient.Reader, key string, at, from int) bool {
	if r.Quote == "" || r.Waits() || r.Cut && r.RanOut || !m.Tool.Has(key) {
		return false
	}
	m.Scanned = max(m.Scanned, r.At)
	namesKey := func(text []byte) bool {
		return slices.ContainsFunc(m.Tool.Keys(), func(key string) bool { return bytes.Contains(text, []byte(","+key+":")) })
	}
	var text []byte
	var ok bool
	if r.At = at; r.Take(r.Quote) { // line:<|"|>echo ${HOME}}<tool_call|>
		text, ok = bytes.CutSuffix(bytes.TrimRight(r.Text[r.At:], "\n"), []byte("}"+m.Calls.Tail))
		ok = ok && !namesKey(text) && !bytes.Contains(text, []byte(m.Calls.Tail)) && !bytes.Contains(text, []byte(r.Quote[:2])) && !bytes.Contains(text, []byte(r.QuoteClose[:2]))
		r.At += len(text)
	} else { // line:ls -l,dry_run:true
		text = r.Word()
		end := r.At
		ok = r.Take(",") && m.Tool.Has(string(r.BareKey(m.Tool.Keys()))) || r.At == end && r.Sees("}"+m.Calls.Tail)
		ok, r.At = ok && len(text) > 0 && !bytes.ContainsAny(text, `{[("'|>`), end
	}
	r.Out, r.Mended = lenient.AppendString(r.Out[:from], text), true
	return ok && !bytes.ContainsAny(text[max(0, len(text)-2):], `<>|"'`)
}

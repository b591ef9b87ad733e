package jinja

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// FromJSON is Python's json.loads for a request's JSON: every string and key is foreign.
// Nesting beyond maxDepth gives a *LimitError.
func FromJSON(source string, maxDepth int) (Value, error) {
	j := jsonReaders.Get().(*jsonReader)
	defer j.release()
	j.source, j.maxDepth = source, maxDepth
	j.input.Reset()
	j.input.WriteString(source)
	j.decoder.Reset(&j.input, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	value, err := j.value()
	if err == nil {
		if _, err = j.decoder.ReadToken(); errors.Is(err, io.EOF) {
			return value, nil
		}
	}
	if limit, ok := errors.AsType[*LimitError](err); ok {
		return nil, limit
	}
	return nil, errNotJSON
}

// errNotJSON replaces the decoder's errors, which quote their input.
var errNotJSON = errors.New("not valid JSON")

type jsonReader struct {
	source   string
	maxDepth int
	input    bytes.Buffer
	decoder  jsontext.Decoder
	// members holds the contents of the open arrays and objects, so that each is allocated once.
	members []Value
}

var jsonReaders = sync.Pool{New: func() any { return new(jsonReader) }}

func (j *jsonReader) release() {
	const largestKept = 1 << 20
	if len(j.source) <= largestKept {
		clear(j.members)
		j.source, j.members = "", j.members[:0]
		jsonReaders.Put(j)
	}
}

func (j *jsonReader) value() (Value, error) {
	kind := j.decoder.PeekKind()
	if kind == '[' || kind == '{' {
		return j.container(kind)
	}
	raw, err := j.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(j.decoder.InputOffset())
	spelling := j.source[end-len(raw) : end]
	switch kind {
	case 'n':
		return None, nil
	case 't', 'f':
		return Bool(kind == 't'), nil
	case '0':
		return parseNumber(spelling), nil
	}
	if !strings.Contains(spelling, `\`) && utf8.ValidString(spelling) {
		return Untrusted(spelling[1 : len(spelling)-1]), nil
	}
	unquoted, _ := jsontext.AppendUnquote(raw[:0:0], raw) // Its only complaint is bad UTF-8, which it replaces.
	return Untrusted(string(unquoted)), nil
}

func (j *jsonReader) container(kind jsontext.Kind) (Value, error) {
	if j.decoder.StackDepth() >= j.maxDepth {
		return nil, tooDeep(j.maxDepth)
	}
	if _, err := j.decoder.ReadToken(); err != nil {
		return nil, err
	}
	start := len(j.members)
	for next := j.decoder.PeekKind(); next != ']' && next != '}'; next = j.decoder.PeekKind() {
		member, err := j.value()
		if err != nil {
			return nil, err
		}
		j.members = append(j.members, member)
	}
	if _, err := j.decoder.ReadToken(); err != nil {
		return nil, err
	}
	members := j.members[start:]
	defer clear(members)
	j.members = j.members[:start]
	if kind == '[' {
		return NewList(slices.Clone(members)...), nil
	}
	dict := NewDict(len(members) / 2)
	for i := 0; i < len(members); i += 2 {
		dict.Set(members[i], members[i+1])
	}
	return dict, nil
}

package jsontree

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// The errors replace the decoder's own, which quote their input.
var (
	ErrInvalid = errors.New("not valid JSON")
	ErrTooDeep = errors.New("nested too deeply")
)

// Parse returns nil unless source is one JSON value. It replaces bad UTF-8 and allows repeated keys.
// The decoder bounds nesting at 10,000 levels. Strings without escapes share their bytes with source.
func Parse(source string) *Value {
	value, _ := ParseDepth(source, math.MaxInt)
	return value
}

// ParseDepth is Parse with a lower bound on nesting. Its error is ErrInvalid or ErrTooDeep.
func ParseDepth(source string, maxDepth int) (*Value, error) {
	p := parsers.Get().(*parser)
	defer p.release()
	p.source, p.maxDepth = source, maxDepth
	p.input.Reset()
	p.input.WriteString(source)
	p.decoder.Reset(&p.input, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	value, err := p.value()
	if err != nil {
		return nil, err
	}
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, ErrInvalid
	}
	return new(value), nil
}

// parser is reused, since a history has hundreds of calls and each request brings them all again.
type parser struct {
	source   string
	maxDepth int
	input    bytes.Buffer
	decoder  jsontext.Decoder
	// stack holds the items of the open arrays and objects, so that siblings are allocated together.
	stack []Value
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func (p *parser) release() {
	const largestPooled = 64 << 10
	if len(p.source) <= largestPooled {
		clear(p.stack)
		p.source, p.stack = "", p.stack[:0]
		parsers.Put(p)
	}
}

var kinds = [256]Kind{'"': String, '0': Number, 't': Boolean, 'f': Boolean, 'n': Null, '[': Array, '{': Object}

func (p *parser) value() (value Value, err error) {
	if value.Kind = kinds[p.decoder.PeekKind()]; value.Is(Array | Object) {
		value.Items, err = p.items(value.Kind)
	} else {
		value.Text, err = p.scalar()
	}
	return value, err
}

func (p *parser) scalar() (string, error) {
	raw, err := p.decoder.ReadValue()
	if err != nil {
		return "", ErrInvalid
	}
	end := int(p.decoder.InputOffset())
	switch text := p.source[end-len(raw) : end]; {
	case text[0] != '"':
		return text, nil
	case !strings.Contains(text, `\`) && utf8.ValidString(text):
		return text[1 : len(text)-1], nil
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(raw)), raw) // Its only complaint is bad UTF-8, which it replaces.
	return string(text), nil
}

func (p *parser) items(kind Kind) (items []*Value, err error) {
	if p.decoder.StackDepth() >= p.maxDepth {
		return nil, ErrTooDeep
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return nil, ErrInvalid
	}
	start := len(p.stack)
	for next := p.decoder.PeekKind(); next != ']' && next != '}'; next = p.decoder.PeekKind() {
		var key string
		if kind == Object {
			if key, err = p.scalar(); err != nil {
				return nil, err
			}
		}
		item, err := p.value()
		if err != nil {
			return nil, err
		}
		item.Key = key
		p.stack = append(p.stack, item)
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return nil, ErrInvalid
	}
	values := slices.Clone(p.stack[start:])
	p.stack = slices.Delete(p.stack, start, len(p.stack))
	items = make([]*Value, len(values))
	for i := range values {
		items[i] = &values[i]
	}
	return items, nil
}

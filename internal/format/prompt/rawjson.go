package prompt

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/codec/pyjson"
)

// jsonNode is a JSON value that keeps the order of its keys. The zero value stands for a missing one.
type jsonNode struct {
	kind jsontext.Kind
	// key is the value's name in the object that holds it.
	key string
	// text is the content of a string, or the spelling of another scalar.
	text  string
	items []jsonNode
}

// jsonReader is reused, since a history has hundreds of calls and each request brings them all again.
type jsonReader struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

const largestPooledJSON = 64 << 10

var jsonReaders = sync.Pool{New: func() any { return new(jsonReader) }}

// parseJSONNode returns the zero value if source is not JSON.
func parseJSONNode(source string) jsonNode {
	if source == "" {
		return jsonNode{}
	}
	reader := jsonReaders.Get().(*jsonReader)
	if len(source) <= largestPooledJSON {
		defer jsonReaders.Put(reader)
	}
	reader.input.Reset()
	reader.input.WriteString(source)
	dec := &reader.decoder
	dec.Reset(&reader.input, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	node, err := readJSONNode(dec, source)
	if err != nil {
		return jsonNode{}
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return jsonNode{}
	}
	return node
}

func readJSONNode(dec *jsontext.Decoder, source string) (jsonNode, error) {
	node := jsonNode{kind: dec.PeekKind()}
	var err error
	if node.kind != '{' && node.kind != '[' {
		node.text, err = readJSONScalar(dec, source)
		return node, err
	}
	if _, err = dec.ReadToken(); err != nil {
		return node, err
	}
	for next := dec.PeekKind(); next != '}' && next != ']'; next = dec.PeekKind() {
		var key string
		if node.kind == '{' {
			if key, err = readJSONScalar(dec, source); err != nil {
				return node, err
			}
		}
		item, err := readJSONNode(dec, source)
		if err != nil {
			return node, err
		}
		item.key = key
		node.items = append(node.items, item)
	}
	_, err = dec.ReadToken()
	return node, err
}

// readJSONScalar returns a part of source, not a copy, unless there are escapes to undo.
func readJSONScalar(dec *jsontext.Decoder, source string) (string, error) {
	raw, err := dec.ReadValue()
	if err != nil {
		return "", err
	}
	end := int(dec.InputOffset())
	switch text := source[end-len(raw) : end]; {
	case text[0] != '"':
		return text, nil
	case !strings.Contains(text, `\`) && utf8.ValidString(text):
		return text[1 : len(text)-1], nil
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(raw)), raw) // Its only complaint is bad UTF-8, which it replaces.
	return string(text), nil
}

func jsonString(key, text string) jsonNode { return jsonNode{kind: '"', key: key, text: text} }

func jsonObject(members ...jsonNode) jsonNode { return jsonNode{kind: '{', items: members} }

func (n jsonNode) named(key string) jsonNode {
	n.key = key
	return n
}

func (n jsonNode) exists() bool { return n.kind != 0 }

func (n jsonNode) isString() bool { return n.kind == '"' }

// get returns the last member of that name.
func (n jsonNode) get(key string) jsonNode {
	for i := len(n.items) - 1; i >= 0; i-- {
		if n.items[i].key == key {
			return n.items[i]
		}
	}
	return jsonNode{}
}

// elements returns the items of an array, and none of anything else.
func (n jsonNode) elements() []jsonNode {
	if n.kind != '[' {
		return nil
	}
	return n.items
}

// texts returns the strings among the items of an array.
func (n jsonNode) texts() []string {
	var texts []string
	for _, item := range n.elements() {
		if item.isString() {
			texts = append(texts, item.text)
		}
	}
	return texts
}

// sortKeys orders the members of an object by name and, if deep, those of all objects within.
func (n jsonNode) sortKeys(deep bool) {
	if n.kind == '{' {
		slices.SortStableFunc(n.items, func(a, b jsonNode) int { return strings.Compare(a.key, b.key) })
	}
	for i := 0; deep && i < len(n.items); i++ {
		n.items[i].sortKeys(deep)
	}
}

// argumentsNode reads the arguments of a call in a history. Whatever is not an object
// becomes one string argument, as in DeepSeek's encoders, so that none of it is lost.
func argumentsNode(arguments string) jsonNode {
	if node := parseJSONNode(arguments); node.kind == '{' {
		return node
	}
	if strings.TrimSpace(arguments) == "" {
		return jsonObject()
	}
	return jsonObject(jsonString("arguments", arguments))
}

// schemaNode reads a schema, which is {} where there is none.
func schemaNode(schema []byte) jsonNode {
	if node := parseJSONNode(string(schema)); node.exists() && node.kind != 'n' {
		return node
	}
	return jsonObject()
}

// jsonStyle is one vendor's way to spell JSON.
type jsonStyle struct {
	comma, colon string
	number       func(dst []byte, number string) []byte
}

var (
	pythonJSON = jsonStyle{", ", ": ", pyjson.AppendNumber}
	// The vendors' Rust renderers use serde_json, whose older releases write 1e21 for 1e+21.
	spacedSerdeJSON = jsonStyle{", ", ": ", serdeNumbers("e+")}
	serdeJSON       = jsonStyle{",", ":", serdeNumbers("e+")}
	oldSerdeJSON    = jsonStyle{",", ":", serdeNumbers("e")}
)

func (s jsonStyle) text(n jsonNode) string { return string(s.append(nil, n)) }

func (s jsonStyle) append(dst []byte, n jsonNode) []byte {
	switch n.kind {
	case '"':
		return pyjson.AppendString(dst, n.text)
	case '0':
		return s.number(dst, n.text)
	case '{':
		return append(s.appendItems(append(dst, '{'), n), '}')
	case '[':
		return append(s.appendItems(append(dst, '['), n), ']')
	}
	return append(dst, n.text...)
}

func (s jsonStyle) appendItems(dst []byte, n jsonNode) []byte {
	for i, item := range n.items {
		if i > 0 {
			dst = append(dst, s.comma...)
		}
		if n.kind == '{' {
			dst = append(pyjson.AppendString(dst, item.key), s.colon...)
		}
		dst = s.append(dst, item)
	}
	return dst
}

// serdeNumbers respells numbers as serde_json does. Integers stay whole at any size, where it would round them.
func serdeNumbers(positiveExponent string) func([]byte, string) []byte {
	exponents := strings.NewReplacer("e+", positiveExponent, "e-0", "e-")
	return func(dst []byte, number string) []byte {
		if !strings.ContainsAny(number, ".eE") {
			return append(dst, number...)
		}
		f, err := strconv.ParseFloat(number, 64)
		switch size := math.Abs(f); {
		case err != nil:
			return append(dst, number...)
		case size >= 1e16 || size < 1e-5 && size != 0:
			return append(dst, exponents.Replace(strconv.FormatFloat(f, 'e', -1, 64))...)
		case f == math.Trunc(f):
			return strconv.AppendFloat(dst, f, 'f', 1, 64)
		}
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
}

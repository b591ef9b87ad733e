package bpe

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// FromJSON builds a tokenizer from Hugging Face's tokenizer.json. It keeps no reference to data.
// The post-processor is ignored, because a chat template writes the first token itself.
func FromJSON(data []byte) (*Tokenizer, error) {
	var file tokenizerFile
	// Looking for duplicates among 200,000 names would cost more than all the rest.
	if err := json.Unmarshal(data, &file, jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, err
	}
	if file.Model == nil {
		return nil, errors.New("the tokenizer has no model")
	}
	b := &file.Model.builder
	var err error
	if b.scheme, err = file.scheme(); err != nil {
		return nil, err
	}
	if b.added, err = file.addedTokens(b.scheme); err != nil {
		return nil, err
	}
	return b.build()
}

// modelFile is read as a stream, straight into the builder's tables.
type modelFile struct {
	modelOptions
	builder builder
	// Two buffers for strings with escapes, as a merge has two strings.
	left, right []byte
}

func (m *modelFile) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	var earlyMerges jsontext.Value
	options := map[string]jsontext.Value{}
	err := each(d, '{', func() error {
		token, err := d.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		switch {
		case name == "vocab" && d.PeekKind() == '{':
			return m.readTokens(d)
		case name == "merges" && m.builder.spelled.slots != nil:
			return m.readMerges(d)
		}
		value, err := d.ReadValue()
		if name == "merges" {
			earlyMerges = value.Clone()
		} else {
			options[name] = value.Clone()
		}
		return err
	})
	if err != nil {
		return err
	}
	if earlyMerges != nil && m.builder.spelled.slots != nil {
		if err := m.readMerges(jsontext.NewDecoder(bytes.NewBuffer(earlyMerges))); err != nil {
			return err
		}
	}
	rest, err := json.Marshal(options)
	if err != nil {
		return err
	}
	return json.Unmarshal(rest, &m.modelOptions)
}

func (m *modelFile) readTokens(d *jsontext.Decoder) error {
	if m.builder.spelled.slots != nil {
		return errors.New("the model has two vocabularies")
	}
	defer m.builder.spelled.index(nil)
	return each(d, '{', func() (err error) {
		if m.left, err = readString(d, m.left); err != nil {
			return err
		}
		digits, err := d.ReadValue()
		if err != nil {
			return err
		}
		id, err := strconv.ParseInt(string(digits), 10, 32)
		if err != nil {
			return fmt.Errorf("the id of %.40q is not a 32-bit integer", m.left)
		}
		return m.builder.addToken(id, m.left)
	})
}

// readMerges takes both forms: "a b" and ["a", "b"].
func (m *modelFile) readMerges(d *jsontext.Decoder) error {
	return each(d, '[', func() (err error) {
		if d.PeekKind() != '[' {
			if m.left, err = readString(d, m.left); err != nil {
				return err
			}
			return m.builder.addMergeLine(m.left)
		}
		if err = expect(d, '['); err != nil {
			return err
		}
		if m.left, err = readString(d, m.left); err != nil {
			return err
		}
		if m.right, err = readString(d, m.right); err != nil {
			return err
		}
		if err = expect(d, ']'); err != nil {
			return err
		}
		return m.builder.addMerge(m.left, m.right)
	})
}

// each calls read for every member of the object or array that comes next.
func each(d *jsontext.Decoder, open jsontext.Kind, read func() error) error {
	if err := expect(d, open); err != nil {
		return err
	}
	for kind := d.PeekKind(); kind != '}' && kind != ']'; kind = d.PeekKind() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := d.ReadToken()
	return err
}

func expect(d *jsontext.Decoder, kind jsontext.Kind) error {
	token, err := d.ReadToken()
	if err == nil && token.Kind() != kind {
		return fmt.Errorf("found %v where %v belongs", token.Kind(), kind)
	}
	return err
}

// readString overwrites buffer with the next value, which must be a string.
func readString(d *jsontext.Decoder, buffer []byte) ([]byte, error) {
	value, err := d.ReadValue()
	switch {
	case err != nil:
		return nil, err
	case value.Kind() != '"':
		return nil, fmt.Errorf("found %v where a string belongs", value.Kind())
	case bytes.IndexByte(value, '\\') < 0:
		return append(buffer[:0], value[1:len(value)-1]...), nil
	}
	return jsontext.AppendUnquote(buffer[:0], value)
}

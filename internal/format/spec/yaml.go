package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"gasket/internal/codec/textfile"
)

// MaxFileBytes is some hundred times the size of any family's file.
const MaxFileBytes = 256 << 10

// file remembers where each key stood, for the errors that show only once all are read.
type file struct {
	source string
	// lines has keys such as "variants[0].head".
	lines map[string]int
}

func (f *file) has(key string) bool { return f.lines[key] > 0 }

func (f *file) line(key string) int {
	for key != "" && !f.has(key) {
		key = key[:max(0, strings.LastIndexAny(key, ".["))]
	}
	return max(1, f.lines[key])
}

func lineError(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}

// decode fills d from one YAML document, which may hold nothing that d has no place for.
func decode(source []byte, d *Dialect) (*file, error) {
	if len(source) > MaxFileBytes {
		return nil, fmt.Errorf("a dialect file may have at most %d KiB", MaxFileBytes>>10)
	}
	source = textfile.Decode(source)
	document, next, err := documents(source)
	switch {
	case err != nil:
		return nil, syntaxError(source, err)
	case document.IsZero():
		return nil, errors.New("the file is empty")
	case !next.IsZero() && next.Content[0].Tag != "!!null":
		return nil, lineError(next.Line, "a file holds one dialect, and a second document begins here")
	}
	f, root := &file{source: string(source), lines: map[string]int{}}, document.Content[0]
	// A later version may have other keys, so its number is the fault to report.
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		if key, value := root.Content[i], root.Content[i+1]; key.Value == "version" && value.Value != strconv.Itoa(Version) {
			return nil, lineError(key.Line, "the file has version %q, and this gasket reads version %d", value.Value, Version)
		}
	}
	if err := f.check(root, reflect.TypeFor[Dialect](), ""); err != nil {
		return nil, err
	}
	return f, root.Decode(d)
}

// documents parses the first two YAML documents, and leaves those zero that the source lacks.
func documents(source []byte) (first, second yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	if err = decoder.Decode(&first); err == nil {
		err = decoder.Decode(&second)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return first, second, err
}

var libraryPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// syntaxError names the first line at which the source has that error.
// The library names no line, or the one where the enclosing group begins.
func syntaxError(source []byte, err error) error {
	lines := slices.Collect(bytes.Lines(source))
	if at := slices.IndexFunc(lines, func(line []byte) bool { return !utf8.Valid(line) }); at >= 0 {
		return lineError(at+1, "the file must be saved as UTF-8")
	}
	at := sort.Search(len(lines)-1, func(i int) bool {
		_, _, sofar := documents(slices.Concat(lines[:i+1]...))
		return sofar != nil && sofar.Error() == err.Error()
	})
	return lineError(at+1, "this is not valid YAML (%s): %.80q", libraryPrefix.ReplaceAllString(err.Error(), ""), bytes.TrimRight(lines[at], "\r\n"))
}

// check compares a node with the type that it is to fill. The library's own errors would name Go's types.
func (f *file) check(node *yaml.Node, t reflect.Type, key string) error {
	wrong := func(want string) error {
		if key == "" {
			key = "a dialect file"
		}
		return lineError(node.Line, "%s must be %s", key, want)
	}
	switch kind := t.Kind(); {
	case node.Kind == yaml.AliasNode:
		return wrong("written out, not an alias")
	case kind == reflect.Pointer:
		return f.check(node, t.Elem(), key)
	case kind == reflect.Bool && node.Decode(new(bool)) != nil:
		return wrong("true or false")
	case kind == reflect.Int && node.Tag != "!!int":
		return wrong("a whole number")
	case kind == reflect.String && (node.Kind != yaml.ScalarNode || node.Tag == "!!null"):
		return wrong("text in double quotes")
	case kind == reflect.String && node.Style&(yaml.DoubleQuotedStyle|yaml.LiteralStyle) == 0 && strings.Contains(node.Value, `\n`):
		return wrong(`in double quotes, since only there does \n mean a newline`)
	case kind == reflect.Slice && node.Kind != yaml.SequenceNode:
		return wrong("a list, as in [a, b]")
	case kind == reflect.Slice:
		for i, item := range node.Content {
			key := fmt.Sprintf("%s[%d]", key, i)
			if f.lines[key] = item.Line; item.Kind == yaml.ScalarNode && strings.TrimSpace(item.Value) == "" {
				return lineError(item.Line, "%s is empty", key)
			}
			if err := f.check(item, t.Elem(), key); err != nil {
				return err
			}
		}
	case (kind == reflect.Struct || kind == reflect.Map) && node.Kind != yaml.MappingNode:
		return wrong("a group of keys with values")
	case kind == reflect.Struct || kind == reflect.Map:
		return f.checkMembers(node, t, key)
	}
	return nil
}

func (f *file) checkMembers(node *yaml.Node, t reflect.Type, parent string) error {
	for i := 0; i < len(node.Content); i += 2 {
		name, value := node.Content[i], node.Content[i+1]
		key := strings.TrimPrefix(parent+"."+name.Value, ".")
		member, known := memberOf(t, name.Value)
		if member == nil {
			return lineError(name.Line, "unknown key %q; the keys here are %s", key, strings.Join(known, ", "))
		}
		if f.has(key) {
			return lineError(name.Line, "%s was already given on line %d", key, f.lines[key])
		}
		f.lines[key] = name.Line
		if err := f.check(value, member, key); err != nil {
			return err
		}
	}
	return nil
}

// memberOf returns the type of a key's value, or else nil and the keys that there are.
func memberOf(t reflect.Type, name string) (member reflect.Type, known []string) {
	if t.Kind() == reflect.Map {
		return t.Elem(), nil
	}
	for _, field := range reflect.VisibleFields(t) {
		if key := field.Tag.Get("yaml"); field.Anonymous || key == "" || key == "-" {
			continue
		} else if known = append(known, key); key == name {
			return field.Type, nil
		}
	}
	return nil, known
}

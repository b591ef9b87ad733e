package api

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/gateway/api/jsonread"
)

// ToolKind is the way in which a client wants a tool's calls.
type ToolKind uint8

const (
	// Function takes a JSON object.
	Function ToolKind = iota
	// Freeform takes raw text. The model sees a function with one string argument.
	Freeform
	// Search is the client's own search for deferred tools.
	Search
	// Shell runs command lines.
	Shell
	// LocalShell runs one program.
	LocalShell
	// ApplyPatch changes one file.
	ApplyPatch
)

// IsBuiltIn reports whether the tool is one of OpenAI's design that the client runs. A request names only its type.
func (k ToolKind) IsBuiltIn() bool { return k >= Shell }

// ToolRef is a tool as the client knows it.
type ToolRef struct {
	Kind            ToolKind
	Namespace, Name string
}

// Toolbox flattens a client's tools into the plain functions that a model knows.
type Toolbox struct {
	Tools  []chat.Tool
	Names  ToolNames
	index  map[ToolRef]int
	loaded map[string]bool
	// withdrawn holds the tools that the conversation has switched off, by the model's name.
	withdrawn map[string]bool
}

// ToolNames leads from the name under which the model knows a tool back to the client's.
type ToolNames map[string]ToolRef

// defaultNamespace is where models expect plain functions, so its tools keep their names.
const defaultNamespace = "functions"

// key is what makes two declarations the same tool. A function may have the name of a built-in tool.
func (ref ToolRef) key() ToolRef {
	if !ref.Kind.IsBuiltIn() {
		ref.Kind = Function
	}
	return ref
}

func (ref ToolRef) flat() string {
	switch {
	case ref.Namespace == "" || ref.Namespace == defaultNamespace:
		return ref.Name
	case strings.HasSuffix(ref.Namespace, "__"):
		return ref.Namespace + ref.Name
	}
	return ref.Namespace + "__" + ref.Name
}

// Add declares a tool, and returns it under the name that the model sees. Of two declarations the first counts.
func (t *Toolbox) Add(ref ToolRef, tool chat.Tool) chat.Tool {
	key := ref.key()
	if i, ok := t.index[key]; ok {
		t.Tools[i].Deferred = t.Tools[i].Deferred && tool.Deferred
		delete(t.withdrawn, t.Tools[i].Name)
		return t.Tools[i]
	}
	if t.index == nil {
		t.index, t.Names, t.loaded, t.withdrawn = map[ToolRef]int{}, ToolNames{}, map[string]bool{}, map[string]bool{}
	}
	tool.Name = ref.flat()
	for t.Names[tool.Name] != (ToolRef{}) {
		tool.Name += "_" + strconv.Itoa(len(t.Tools))
	}
	t.index[key], t.Names[tool.Name] = len(t.Tools), ref
	t.Tools = append(t.Tools, tool)
	return tool
}

// Redefine replaces the definition of a tool, if it is declared.
func (t *Toolbox) Redefine(ref ToolRef, tool chat.Tool) {
	if i, ok := t.index[ref.key()]; ok {
		tool.Name, tool.Deferred = t.Tools[i].Name, t.Tools[i].Deferred
		t.Tools[i], t.Names[tool.Name] = tool, ref
	}
}

// Switch makes a declared tool available or not, and reports whether there is one.
func (t *Toolbox) Switch(ref ToolRef, available bool) bool {
	i, ok := t.index[ref.key()]
	if ok {
		t.withdrawn[t.Tools[i].Name] = !available
	}
	return ok
}

// Withdrawals tells the model of the tools that a message has defined, and that are no longer available.
// The others just leave the list at the top.
func (t *Toolbox) Withdrawals() (content Content) {
	for _, tool := range t.Tools {
		if t.withdrawn[tool.Name] && t.loaded[tool.Name] {
			content.AddText(withdrawn(tool.Name))
		}
	}
	return content
}

// Find returns the declared tool that the client knows by that name, or nil.
func (t *Toolbox) Find(namespace, name string) *chat.Tool {
	if i, ok := t.index[ToolRef{Namespace: namespace, Name: name}]; ok {
		return &t.Tools[i]
	}
	return nil
}

// Loaded reports whether a message has defined the tool that the model knows by that name.
func (t *Toolbox) Loaded(name string) bool { return t.loaded[name] }

// Flat returns the model's name for a tool, declared or not.
func (t *Toolbox) Flat(ref ToolRef) string {
	if i, ok := t.index[ref.key()]; ok {
		return t.Tools[i].Name
	}
	return ref.flat()
}

// ForReply returns nil if all are plain functions, whose names need no restoring. A reply keeps them for as long as it runs.
func (n ToolNames) ForReply() ToolNames {
	for name, ref := range n {
		if ref != (ToolRef{Name: name}) {
			return n
		}
	}
	return nil
}

// Restore returns the client's name for a tool that the model called. A client's prompt may speak of a
// namespaced tool by its bare or dotted name, so those count too where they fit only one tool.
func (n ToolNames) Restore(name string) ToolRef {
	if ref, ok := n[name]; ok {
		return ref
	}
	var fits []ToolRef
	for _, ref := range n {
		if ref.Namespace != "" && (name == ref.Name || name == ref.Namespace+"."+ref.Name) {
			fits = append(fits, ref)
		}
	}
	if len(fits) == 1 {
		return fits[0]
	}
	return ToolRef{Name: name}
}

// define returns the text that tells the model of a deferred tool, at the place in the conversation where it is loaded.
func define(tool *chat.Tool) string {
	var b Buffer
	b.Raw("This tool can now be called:\n").Raw(`{"name":`).String(tool.Name).Raw(`,"description":`).String(tool.Description)
	if len(tool.Parameters) > 0 {
		b.Raw(`,"parameters":`).JSON(tool.Parameters)
	}
	return string(b.Raw("}").Bytes)
}

const freeformSchema = `{"type":"object","properties":{"input":{"type":"string",` +
	`"description":"The tool's whole input, as raw text."}},"required":["input"],"additionalProperties":false}`

// FreeformArguments wraps a freeform tool's input as the arguments that the model knows.
func FreeformArguments(input string) string {
	var b Buffer
	return string(b.Raw(`{"input":`).String(input).Raw("}").Bytes)
}

// FreeformInput unwraps it. Arguments of any other shape are passed on as they are, for the tool to refuse.
func FreeformInput(arguments []byte) string {
	r := jsonread.New(arguments, DefaultLimits().Limits)
	var input *string
	for name := range r.Object() {
		if string(name) != "input" {
			return string(arguments)
		}
		input = new(r.String())
	}
	if r.Close() != nil || input == nil {
		return string(arguments)
	}
	return *input
}

// ObjectOf returns text as compact JSON, or nil unless it is an object nested at most maxNesting deep.
func ObjectOf(text []byte, maxNesting int) jsontext.Value {
	r := jsonread.New(text, jsonread.Limits{MaxNesting: maxNesting})
	object := r.RawObject()
	if r.Close() != nil {
		return nil
	}
	return object
}

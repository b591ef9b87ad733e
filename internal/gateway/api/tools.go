package api

import (
	"strings"

	"gasket/chat"
)

// Declaration is a tool as a request states it.
type Declaration struct {
	Ref  ToolRef
	Tool chat.Tool
}

// SearchName is the model's name for the client's tool search, which has none of its own.
const SearchName = "tool_search"

// Tool reads one tool of OpenAI's APIs, and appends what the model can call of it:
// nothing for a hosted or unknown tool, and every member for a namespace.
func (d *Decoder) Tool(declared []Declaration) []Declaration {
	if d.Tag("type") != "namespace" {
		return d.plainTool(declared)
	}
	var namespace, about string
	first := len(declared)
	for name := range d.Object() {
		switch string(name) {
		case "name":
			namespace = d.String()
		case "description":
			about = d.String()
		case "tools":
			for range d.Array() {
				declared = d.plainTool(declared)
			}
		}
	}
	d.Require(namespace != "", "name")
	if len(namespace) > maxNameBytes {
		d.Failf("has a name longer than %d bytes", maxNameBytes)
	}
	for i := first; i < len(declared); i++ {
		declared[i].Ref.Namespace = namespace
	}
	if about != "" && first < len(declared) {
		// Said once, since one MCP server's notes can be longer than all its tools.
		tool := &declared[first].Tool
		tool.Description = strings.TrimSpace(tool.Description + "\n\nAbout the " + namespace + " tools: " + about)
	}
	return declared
}

// maxNameBytes bounds a namespace's name, which is repeated for each of its tools.
const maxNameBytes = 256

func (d *Decoder) plainTool(declared []Declaration) []Declaration {
	switch kind := d.Tag("type"); {
	case kind == "" || kind == "function":
		return append(declared, d.Declaration(Function))
	case kind == "custom":
		return append(declared, d.Declaration(Freeform))
	case kind == "tool_search" && d.Tag("execution") == "client":
		return append(declared, d.Declaration(Search))
	case d.RunsBuiltIns && builtIns[kind].kind.IsBuiltIn():
		return d.builtIn(kind, declared)
	default:
		d.LeaveOut(kind)
		return declared
	}
}

// Declaration reads a tool's object as any of the APIs spells it.
func (d *Decoder) Declaration(kind ToolKind) Declaration {
	var tool chat.Tool
	var grammar, examples string
	nameField := "name"
	member := func(name []byte) {
		switch string(name) {
		case "name":
			tool.Name = d.String()
		case "description":
			tool.Description = d.String()
		case "parameters", "input_schema":
			tool.Parameters = d.RawObject()
		case "input_examples":
			if list := string(d.Raw()); list != "[]" {
				examples = "\n\nExamples of its arguments: " + list
			}
		case "strict":
			tool.Strict = d.Bool()
		case "defer_loading":
			tool.Deferred = d.Bool()
		case "format":
			grammar = d.freeformGrammar()
		}
	}
	d.flatOrNested(member, func(name []byte) bool {
		wraps := (string(name) == "function" || string(name) == "custom") && d.Peek() == '{'
		if wraps {
			nameField = string(name) + ".name"
		}
		return wraps
	})
	if examples != "" {
		tool.Description = strings.TrimSpace(tool.Description + examples)
	}
	switch kind {
	case Freeform:
		// Strict, because the wrapper is gasket's own: the client could not tell the model what is wrong with it.
		tool.Parameters, tool.Strict, tool.Adapted = []byte(freeformSchema), true, true
		tool.Description = strings.TrimSpace(tool.Description + grammar)
	case Search:
		tool.Name = SearchName
	}
	d.Require(tool.Name != "", nameField)
	return Declaration{ToolRef{Kind: kind, Name: tool.Name}, tool}
}

// flatOrNested visits an object's members, which Responses has at the top and Chat Completions inside one that wraps them.
func (d *Decoder) flatOrNested(member func(name []byte), wraps func(name []byte) bool) {
	for name := range d.Object() {
		if !wraps(name) {
			member(name)
			continue
		}
		for name := range d.Object() {
			member(name)
		}
	}
}

// freeformGrammar returns the note that shows the model a freeform tool's grammar.
func (d *Decoder) freeformGrammar() string {
	var syntax, definition string
	member := func(name []byte) {
		switch string(name) {
		case "syntax":
			syntax = d.String()
		case "definition":
			definition = d.String()
		}
	}
	d.flatOrNested(member, func(name []byte) bool { return string(name) == "grammar" })
	if definition == "" {
		return ""
	}
	return "\n\nThe text of `input` follows this " + syntax + " grammar:\n" + definition
}

// Tools reads an array of OpenAI tools.
func (d *Decoder) Tools() (declared []Declaration) {
	for range d.Array() {
		declared = d.Tool(declared)
	}
	return declared
}

// Declare adds tools to the prompt's list.
func (d *Decoder) Declare(declared []Declaration) {
	for _, entry := range declared {
		d.Toolbox.Add(entry.Ref, entry.Tool)
	}
}

// Load adds tools as deferred ones, and writes their definitions to content.
func (d *Decoder) Load(declared []Declaration, content *Content) {
	d.NeedTools()
	for _, entry := range declared {
		entry.Tool.Deferred = true
		entry.Tool.Name = d.Toolbox.Add(entry.Ref, entry.Tool).Name
		d.Toolbox.loaded[entry.Tool.Name] = true
		content.AddText(define(&entry.Tool))
	}
}

// DeclareInline adds tools that stand among the messages. Once the model has replied,
// changing the list at the top would lose the cached prefix, so they are defined in content instead.
func (d *Decoder) DeclareInline(declared []Declaration, content *Content) {
	if d.NeedTools(); d.History.replied {
		d.Load(declared, content)
	} else {
		d.Declare(declared)
	}
}

// Choice is OpenAI's tool_choice, before the tools that it names are known.
type Choice struct {
	mode chat.ChoiceMode
	// tools holds the one that is named, or those that are allowed.
	tools []ToolRef
}

// ToolChoice reads the tool_choice of either OpenAI API.
func (d *Decoder) ToolChoice() Choice {
	if d.Peek() == '"' {
		return Choice{mode: d.choiceMode()}
	}
	kind := d.Tag("type")
	if mode, ok := choiceModes[kind]; ok {
		for name := range d.Object() {
			if string(name) == "disable_parallel_tool_use" {
				d.Request.SingleCall = d.Bool()
			}
		}
		return Choice{mode: mode}
	}
	if kind == "allowed_tools" {
		return d.allowedTools()
	}
	ref := d.ToolRef()
	if ref.Name == "" || kind == "mcp" {
		d.Failf("must name a tool that the client runs: gasket runs no hosted tools")
	}
	return Choice{chat.ChoiceNamed, []ToolRef{ref}}
}

func (d *Decoder) allowedTools() (choice Choice) {
	member := func(name []byte) {
		switch string(name) {
		case "mode":
			choice.mode = d.choiceMode()
		case "tools":
			for range d.Array() {
				choice.tools = append(choice.tools, d.ToolRef())
			}
		}
	}
	d.flatOrNested(member, func(name []byte) bool { return string(name) == "allowed_tools" })
	if choice.tools == nil {
		choice.mode = chat.ChoiceNone
	}
	return choice
}

var choiceModes = map[string]chat.ChoiceMode{
	"auto": chat.ChoiceAuto, "none": chat.ChoiceNone, "required": chat.ChoiceRequired, "any": chat.ChoiceRequired,
}

func (d *Decoder) choiceMode() chat.ChoiceMode {
	mode, ok := choiceModes[d.String()]
	if !ok {
		d.Failf("must be auto, none, required or a named tool")
	}
	return mode
}

// ToolRef reads an object that names a tool.
func (d *Decoder) ToolRef() (ref ToolRef) {
	if kind := d.Tag("type"); kind == "tool_search" {
		ref.Name = SearchName
	} else if tool, ok := builtIns[kind]; ok {
		ref = ToolRef{Kind: tool.kind, Name: kind}
	}
	for name := range d.Object() {
		switch string(name) {
		case "name":
			ref.Name = d.String()
		case "namespace":
			ref.Namespace = d.String()
		case "function", "custom":
			ref.Name = d.Tag("name")
		}
	}
	return ref
}

// Choose applies a choice once every tool is declared. Tools that it does not allow, or that were withdrawn, are taken out.
func (d *Decoder) Choose(choice Choice) {
	d.Request.ToolChoice.Mode = choice.mode
	var allowed map[string]bool
	switch {
	case choice.mode == chat.ChoiceNamed:
		d.Request.ToolChoice.Name = d.Toolbox.Flat(choice.tools[0])
	case choice.tools != nil:
		allowed = map[string]bool{}
		for _, ref := range choice.tools {
			allowed[d.Toolbox.Flat(ref)] = true
		}
	}
	kept := Toolbox{Names: d.Toolbox.Names}
	for _, tool := range d.Toolbox.Tools {
		if !d.Toolbox.withdrawn[tool.Name] && (allowed == nil || allowed[tool.Name]) {
			kept.Tools = append(kept.Tools, tool)
		}
	}
	d.Toolbox = kept
}

// Undefer lists the given tools in the prompt after all, for a request that offers no way to search for them.
func Undefer(declared []Declaration) {
	for i := range declared {
		declared[i].Tool.Deferred = false
	}
}

package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Calls is how the model writes well-formed calls:
//
//	Lead BlockOpen Head arguments Tail (Between Head arguments Tail)* BlockClose
//
// The stop token follows.
type Calls struct {
	CallText `yaml:",inline"`
	// Signs show the checkpoints that write this form. In others its markers count only in a whole call.
	Signs []Sign `yaml:"signs"`
	// Arguments is "python" for PythonArguments. The other styles show in Parameter and Quote.
	Arguments string `yaml:"arguments"`
	// Literals is "python" where the model writes True and None, or "json".
	Literals string `yaml:"literals"`
	// TextMayFollow is set where the closer of a block does not end the turn.
	TextMayFollow bool `yaml:"text_may_follow"`
	// AfterText is set where Bare calls may follow prose, and need not be the whole answer.
	AfterText bool `yaml:"after_text"`
	// OtherHeads are further ways to open a well-formed call, which are read and never written.
	OtherHeads []string `yaml:"other_heads"`
	// Quote belongs to BareKeyArguments: it stands on both sides of a string, which has no escapes.
	Quote string `yaml:"quote"`
	// QuoteClose takes its place at the end of the string. It is Quote unless it is given.
	QuoteClose string `yaml:"quote_close"`
	// Unmarked is set where the model is known to write a call with no opener.
	Unmarked bool `yaml:"may_lack_opener"`
	// InnerTokens is set where the markers inside a call are control tokens, as the outermost are.
	InnerTokens bool `yaml:"inner_tokens"`
	// PlainTags is set where clients that declare no tools are known to read the calls out of the text themselves.
	PlainTags bool `yaml:"plain_tags"`

	Style Style `yaml:"-"`
	// Single is set where the stop token follows the first call.
	Single bool `yaml:"-"`
	// NamePrefix is written before a tool's name and is no part of it.
	NamePrefix string `yaml:"-"`
	// Enveloped is set where a call is a JSON object that holds the name and the arguments.
	Enveloped bool `yaml:"-"`
	// NameKey and ArgumentsKey are the envelope's keys. Where the name is itself the key, both are empty.
	NameKey, ArgumentsKey string `yaml:"-"`
	// Bare is set where no marker opens the calls.
	Bare bool `yaml:"-"`
	// Listed is set where the calls of a turn form one list, in which a later call is written otherwise than the first.
	Listed bool `yaml:"-"`
}

// CallText is what the model writes around its calls' names and arguments, with the padding.
type CallText struct {
	// Lead is the padding between prose and the first call.
	Lead string `yaml:"lead"`
	// BlockOpen and BlockClose are set where one block holds all calls. Its closer ends the turn.
	BlockOpen  string `yaml:"block_open"`
	BlockClose string `yaml:"block_close"`
	// Head opens a call up to its arguments. {name} stands for the tool, and {index} for
	// the number of calls before it in the conversation. {number} counts from 1 in each message, and {id} is the call's id.
	// Tail may have them too.
	Head    string `yaml:"head"`
	Tail    string `yaml:"tail"`
	Between string `yaml:"between"`
	// Parameter belongs to TaggedArguments.
	Parameter Parameter `yaml:"parameter"`
}

var (
	namePrefix   = regexp.MustCompile(`([A-Za-z_]+[.:])\{name\}`)
	nameKey      = regexp.MustCompile(`"([^"]+)"\s*:\s*"[\w.:]*\{name\}`)
	argumentsKey = regexp.MustCompile(`"([^"{]+)"\s*:\s*$`)
)

// Python is the value of Arguments and Literals for that language.
const Python = "python"

// derive fills in what follows from the strings.
func (c *Calls) derive(d *Dialect) {
	switch {
	case c.Parameter.Open != "":
		c.Style = TaggedArguments
	case c.Quote != "":
		c.Style, c.QuoteClose = BareKeyArguments, cmp.Or(c.QuoteClose, c.Quote)
	case c.Arguments == Python:
		c.Style, c.Literals = PythonArguments, cmp.Or(c.Literals, Python)
	}
	c.Bare = d.Messages == nil && c.Head != "" && !d.beginsWithTag(c.BlockOpen+c.Head)
	c.Listed = d.Messages == nil && (c.BlockOpen != "" || c.Bare || strings.TrimSpace(c.Between) != "")
	if match := nameKey.FindStringSubmatch(c.Head + c.Tail); match != nil {
		c.NameKey = match[1]
	}
	if match := argumentsKey.FindStringSubmatch(c.Head); match != nil {
		c.ArgumentsKey = match[1]
	}
	if match := namePrefix.FindStringSubmatch(c.Head); match != nil {
		c.NamePrefix = match[1]
	}
	c.Enveloped = c.Style == JSONArguments && strings.Contains(placeholder.ReplaceAllString(c.Head, ""), "{")
}

// Style is the syntax of a call's arguments.
type Style uint8

const (
	// JSONArguments are one JSON object.
	JSONArguments Style = iota
	// TaggedArguments are a Parameter each: strings are raw text, and other values JSON.
	TaggedArguments
	// BareKeyArguments are like a JSON object with no spaces, no quotes on keys, and strings between two Quotes.
	BareKeyArguments
	// PythonArguments are keyword arguments in parentheses.
	PythonArguments
)

// Parameter is how one tagged argument is written: Open value Close.
type Parameter struct {
	// Open has {key} for the argument's name, and perhaps {string} for true or false: is the value raw text?
	// A newline at its end is padding, and so is one at the start of Close.
	Open string `yaml:"open"`
	// Close includes the padding before the next tag, and may have {key}. Without it, the next tag ends the value.
	Close string `yaml:"close"`
	// Between stands between two arguments.
	Between string `yaml:"between"`
	// ItemOpen and ItemClose surround an item of an array. With them, arrays and objects are nested tags and not JSON.
	ItemOpen  string `yaml:"item_open"`
	ItemClose string `yaml:"item_close"`
	// Types has the word for {type} by JSON's name for the type, or "other". See TypeWord.
	Types map[string]string `yaml:"types"`
	// CDATA is set where a string may stand in a CDATA section, and Quoted where strings are JSON too.
	CDATA  bool `yaml:"cdata"`
	Quoted bool `yaml:"quoted"`
}

// The ends of a CDATA section.
const (
	CDATAOpen  = "<![CDATA["
	CDATAClose = "]]>"
)

// TypeNames are JSON Schema's.
var TypeNames = []string{"string", "integer", "number", "boolean", "null", "array", "object"}

// TypeWord returns what {type} stands for, given one of TypeNames.
func (p *Parameter) TypeWord(name string) string {
	if name == "integer" && p.Types[name] == "" {
		name = "number"
	}
	if name == "string" {
		return cmp.Or(p.Types[name], name)
	}
	return cmp.Or(p.Types[name], p.Types["other"], name)
}

// Nested reports whether arrays and objects are written as tags.
func (p *Parameter) Nested() bool { return p.ItemOpen != "" }

// EndsTurn reports whether nothing counts after the calls.
func (c *Calls) EndsTurn() bool { return c.BlockClose != "" && !c.TextMayFollow }

// Opener returns what a model writes of its first call before anything that varies.
func (c *Calls) Opener() string { return fixedPart(c.BlockOpen + c.Head) }

func fixedPart(written string) string {
	if at := placeholder.FindStringIndex(written); at != nil {
		return written[:at[0]]
	}
	return written
}

// HeadOf returns Head for the first call of a message.
func (c *Calls) HeadOf(name string, index int) string { return Fill(c.Head, name, index) }

// Fill replaces the placeholders of Head, for the first call of a message.
func Fill(pattern, name string, index int) string { return FillAt(pattern, name, index, 1) }

// FillAt is Fill for the call of that number.
func FillAt(pattern, name string, index, number int) string {
	return strings.NewReplacer(callValues(name, "", index, number)...).Replace(pattern)
}

// callValues pairs the placeholders with their values. An id that is made up has the nine characters that Mistral demands.
func callValues(name, id string, index, number int) []string {
	return []string{"{name}", name, "{index}", strconv.Itoa(index), "{number}", strconv.Itoa(number), "{id}", cmp.Or(id, fmt.Sprintf("call%05d", index))}
}

// Indexed reports whether a number follows the name in Head.
func (c *Calls) Indexed() bool { return strings.Contains(c.Head, "{index}") }

// OpenOf returns Open for one argument, whose type is one of TypeNames.
func (p *Parameter) OpenOf(key, typeName string) string {
	return strings.NewReplacer(p.values(key, typeName)...).Replace(p.Open)
}

// CloseOf returns Close for one argument.
func (p *Parameter) CloseOf(key string) string { return strings.ReplaceAll(p.Close, "{key}", key) }

func (p *Parameter) values(key, typeName string) []string {
	return []string{"{key}", key, "{string}", strconv.FormatBool(typeName == "string"), "{type}", p.TypeWord(typeName)}
}

// Padded reports whether a newline stands on each side of a value.
func (p *Parameter) Padded() bool { return strings.HasSuffix(p.Open, "\n") }

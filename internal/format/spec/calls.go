package spec

import (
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
	// OtherHeads are further ways to open a well-formed call, which are read and never written.
	OtherHeads []string `yaml:"other_heads"`
	// Quote belongs to BareKeyArguments: it stands on both sides of a string, which has no escapes.
	Quote string `yaml:"quote"`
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
}

// CallText is what the model writes around its calls' names and arguments, with the padding.
type CallText struct {
	// Lead is the padding between prose and the first call.
	Lead string `yaml:"lead"`
	// BlockOpen and BlockClose are set where one block holds all calls. Its closer ends the turn.
	BlockOpen  string `yaml:"block_open"`
	BlockClose string `yaml:"block_close"`
	// Head opens a call up to its arguments. {name} stands for the tool, and {index} for
	// the number of calls before it in the conversation.
	Head    string `yaml:"head"`
	Tail    string `yaml:"tail"`
	Between string `yaml:"between"`
	// Parameter belongs to TaggedArguments.
	Parameter Parameter `yaml:"parameter"`
}

var namePrefix = regexp.MustCompile(`([A-Za-z_]+[.:])\{name\}`)

// derive fills in what follows from the strings.
func (c *Calls) derive() {
	if c.Parameter.Open != "" {
		c.Style = TaggedArguments
	} else if c.Quote != "" {
		c.Style = BareKeyArguments
	}
	if match := namePrefix.FindStringSubmatch(c.Head); match != nil {
		c.NamePrefix = match[1]
	}
	c.Enveloped = strings.Contains(placeholder.ReplaceAllString(c.Head, ""), "{")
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
)

// Parameter is how one tagged argument is written: Open value Close.
type Parameter struct {
	// Open has {key} for the argument's name, and perhaps {string} for true or false: is the value raw text?
	// A newline at its end is padding, and so is one at the start of Close.
	Open string `yaml:"open"`
	// Close includes the padding before the next tag.
	Close string `yaml:"close"`
}

// HeadOf returns Head for one call.
func (c *Calls) HeadOf(name string, index int) string { return Fill(c.Head, name, index) }

// Fill replaces {name} and {index}.
func Fill(pattern, name string, index int) string {
	return strings.NewReplacer("{name}", name, "{index}", strconv.Itoa(index)).Replace(pattern)
}

// Indexed reports whether a number follows the name in Head.
func (c *Calls) Indexed() bool { return strings.Contains(c.Head, "{index}") }

// OpenOf returns Open for one argument.
func (p *Parameter) OpenOf(key string, isString bool) string {
	return strings.NewReplacer("{key}", key, "{string}", strconv.FormatBool(isString)).Replace(p.Open)
}

// Padded reports whether a newline stands on each side of a value.
func (p *Parameter) Padded() bool { return strings.HasSuffix(p.Open, "\n") }

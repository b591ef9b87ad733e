package parser

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/dialect"
	"gasket/internal/parser/lenient"
	"gasket/internal/schema"
)

// object is a call's JSON: its arguments, or an envelope that holds them and the name.
type object struct {
	reader   lenient.Reader
	envelope bool
	// member is the envelope's key that is being read, and others are those that it should not have.
	member string
	others []member
	// argumentsAt is where in the reader's output the arguments begin, while they are being read.
	argumentsAt int
	inArguments bool
	hasName     bool
	// nameAt is where in the output the name's value begins, while it is being read.
	nameAt int
	// arguments is set once they are whole.
	arguments []byte
}

type member struct {
	key   string
	value []byte
}

func (p *Parser) beginObject(at int) {
	c := &p.call
	messages := p.options.Dialect.Messages
	envelope := c.name == "" || messages != nil && p.calls.Enveloped
	c.object = object{envelope: envelope, inArguments: !envelope}
	c.object.reader.Quote, c.object.reader.DoubledBraces = p.calls.Quote, true
	if p.options.IsControl != nil {
		c.object.reader.IsToken = func(at int) bool { _, ok := p.controlIn(at, at+1); return ok }
	}
	if p.calls.Style == dialect.TaggedArguments || envelope != p.calls.Enveloped {
		// A grammar could not go on in this syntax.
		c.note(MendedArguments)
		c.frozen = true
	}
	p.pos, p.mode = at, inObject
}

func (p *Parser) readObject() bool {
	o := &p.call.object
	for p.mode == inObject && p.pause == nil {
		in := p.buf
		if o.nameAt > 0 {
			in = in[:min(len(in), o.nameAt+maxName)]
		}
		var status lenient.Status
		switch p.pos, status = o.reader.Read(in, p.pos); status {
		case lenient.Key:
			p.takeKey()
		case lenient.Value:
			p.takeValue()
		case lenient.Done:
			p.endObject()
		case lenient.Invalid:
			return p.breakObject()
		case lenient.More:
			if len(in) < len(p.buf) || p.eof && p.nameRunsIntoProse() {
				p.rejectName(string(bytes.TrimLeft(in[o.nameAt:], "\"' ")), p.closerInText())
				return true
			}
			if p.eof {
				return p.breakObject()
			}
			if p.options.Preview && o.inArguments {
				p.preview(bytes.TrimLeft(o.reader.Settled()[o.argumentsAt:], " \t\r\n"))
			}
			return false
		}
	}
	return true
}

func (p *Parser) nameRunsIntoProse() bool {
	at := p.call.object.nameAt
	return at > 0 && p.cut && bytes.ContainsAny(bytes.TrimSpace(p.buf[at:]), " \n")
}

// level is 0 in the envelope, 1 among the arguments, and more inside one of them.
func (o *object) level() int {
	if o.envelope {
		return o.reader.Depth() - 1
	}
	return o.reader.Depth()
}

func (p *Parser) takeKey() {
	c, o := &p.call, &p.call.object
	switch level := o.level(); {
	case level == 1 && o.inArguments:
		c.confirm()
		key := o.reader.LastKey()
		if o.reader.SawBareString && (slices.Contains(c.keys, key) || c.isForeignKey(key)) {
			c.good = progress{}
			p.reject(BadArguments, p.pos) // it is more of that string
			return
		}
		c.keys = append(c.keys, key)
		o.reader.BareString = p.calls.Quote != "" && p.typesOf(key) == schema.String
	case level == 0:
		isFirst := o.member == ""
		o.member = o.reader.LastKey()
		switch isArguments := isArgumentsKey(o.member); {
		case isArguments && o.arguments == nil:
			o.inArguments, o.argumentsAt = true, len(o.reader.Out)
			c.frozen = c.frozen || c.tool == nil
		case o.member == "name" && !o.hasName:
			o.nameAt = p.pos
		case c.unmarked && isFirst:
			p.revert(p.pos)
		}
	}
}

func (p *Parser) takeValue() {
	c, o := &p.call, &p.call.object
	value := o.reader.LastValue()
	switch level := o.level(); {
	case level == 1 && o.inArguments:
		c.frozen = c.frozen || o.reader.SawBareString || o.reader.SawDoubledBrace
		p.checkArgument(c.keys[len(c.keys)-1], value, progress{at: p.pos, keys: len(c.keys)})
	case level != 0:
	case o.inArguments:
		o.inArguments = false
		p.takeArguments(value)
	case o.member == "name" && !o.hasName:
		p.takeName(value)
	case slices.Contains(otherNameKeys, o.member) && c.name == "" && o.arguments == nil:
		p.takeOtherName(value)
	case o.member != "type" && o.member != "id" || c.tool != nil && c.tool.schema.Has(o.member):
		o.others = append(o.others, member{o.member, value})
	}
}

// takeName returns false if the envelope's name settled the call's fate.
func (p *Parser) takeName(value []byte) bool {
	c, inHeader := &p.call, p.call.name
	c.object.hasName, c.object.nameAt = true, 0
	if !p.setName([]byte(unquoted(value)), p.pos) {
		return false
	}
	if inHeader != "" && inHeader != c.name {
		c.tool = nil
		p.reject(BadName, p.pos)
		return false
	}
	return true
}

var otherNameKeys = []string{"function", "tool", "tool_name"}

// takeOtherName reads a name under another key, or a whole call there, as Chat Completions nests it.
func (p *Parser) takeOtherName(value []byte) {
	c := &p.call
	nested := struct {
		Name      jsontext.Value `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	}{}
	if value[0] != '{' || json.Unmarshal(value, &nested, json.RejectUnknownMembers(true)) != nil {
		nested.Name, nested.Arguments = value, nil
	}
	c.note(MendedArguments)
	if c.frozen = true; p.takeName(nested.Name) && nested.Arguments != nil {
		p.takeArguments(nested.Arguments)
	}
}

// takeArguments accepts the arguments, also when they are null or encoded as a string.
func (p *Parser) takeArguments(value []byte) {
	c, o := &p.call, &p.call.object
	switch text := string(value); {
	case value[0] == '{':
		o.arguments = value
		return
	case text == "null" || text == `""`:
		o.arguments = []byte("{}")
	default:
		o.arguments = asObject(value)
	}
	c.note(MendedArguments)
	c.keys, c.frozen, c.good = nil, true, progress{}
	if o.arguments == nil {
		p.reject(BadArguments, p.pos)
	}
}

func (p *Parser) endObject() {
	c, o := &p.call, &p.call.object
	if o.reader.Mended {
		c.note(MendedArguments)
	}
	switch {
	case !o.envelope:
		if p.takeArguments(o.reader.Out); o.arguments == nil {
			return
		}
	case c.name == "":
		p.reject(BadName, p.pos)
		return
	case len(o.others) > 0 && !p.gatherArguments():
		c.good = progress{}
		p.reject(BadArguments, p.pos)
		return
	case o.arguments == nil && c.unmarked && len(c.tool.schema.Keys()) > 0:
		p.revert(p.pos)
		return
	case o.arguments == nil:
		o.arguments = []byte("{}")
	}
	p.mode = afterObject
}

// gatherArguments reads arguments that stand beside the name, if there are no others and the tool has them all.
func (p *Parser) gatherArguments() bool {
	c, o := &p.call, &p.call.object
	if o.arguments != nil || c.tool == nil || c.tool.schema.Has("name") || c.unmarked {
		return false
	}
	for _, other := range o.others {
		if !c.tool.schema.Has(other.key) {
			return false
		}
		o.arguments = append(appendKey(o.arguments, other.key), other.value...)
	}
	o.arguments = append(o.arguments, '}')
	c.note(MendedArguments)
	return true
}

// breakObject handles JSON that cannot go on. It returns false if it needs more output to tell why.
func (p *Parser) breakObject() bool {
	c, o := &p.call, &p.call.object
	t, result := p.tagAt(p.pos)
	atEnd := p.eof && (p.pos == len(p.buf) || t.cut || result == absent && p.isCutEscape())
	switch {
	case result == undecided:
		return false
	case o.envelope && o.level() == 0 && o.reader.AfterValue() && o.arguments != nil && c.name != "":
		c.note(MissingCloser)
		p.endObject()
	case atEnd && p.endsLastString():
		o.reader.CloseString(len("}" + p.calls.Tail))
		p.pos -= len(p.calls.Tail)
		p.endObject()
	case atEnd && p.cut && (p.section == Content || p.closerInText() == p.pos):
		p.dropCutCall()
	case atEnd || result == found:
		if o.level() == 1 && o.reader.AfterValue() {
			c.confirm()
		}
		p.reject(UnclosedCall, p.closerInText())
	default:
		switch p.dueKeyFollows() {
		case undecided:
			return false
		case found:
			c.confirm()
		case absent:
		}
		p.reject(BadArguments, p.closerInText())
	}
	return true
}

var anotherKey = regexp.MustCompile(`,\s*["']?[\w.-]+["']?\s*[:=]`)

// endsLastString reports whether the output stops after a call that is whole but for its last string's closing delimiter.
func (p *Parser) endsLastString() bool {
	reader := &p.call.object.reader
	if p.cut || !reader.InDelimitedString() || reader.Depth() != 1 || p.call.object.envelope {
		return false
	}
	text, ok := bytes.CutSuffix(p.buf[reader.LastText()+len(p.calls.Quote):], []byte("}"+p.calls.Tail))
	endsInFragment := len(bytes.TrimRight(text, p.calls.Quote)) < len(text)
	return ok && !endsInFragment && !bytes.Contains(text, []byte(p.calls.Tail)) && !anotherKey.Match(text)
}

// dueKeyFollows looks after the last whole argument for a key that the call lacks.
// However broken the JSON is there, such a key shows that the value did not end at a stray quote.
func (p *Parser) dueKeyFollows() finding {
	call := &p.call
	if call.tool == nil || call.unconfirmed.keys == 0 || call.unconfirmed.keys < len(call.keys) || !call.object.inArguments {
		return absent
	}
	c := cursor{text: p.buf, at: call.unconfirmed.at}
	c.takeWhile(maxPadding, func(b byte) bool { return isSpace(b) || b == ',' })
	if !c.take(`"`) {
		return p.outcome(&c, false)
	}
	key := string(c.takeWhile(maxName, func(b byte) bool { return b != '"' && b != '\n' }))
	return p.outcome(&c, c.take(`"`) && call.awaits(key))
}

// isCutEscape reports whether all that is left may be the start of an escape or of a string's delimiter.
func (p *Parser) isCutEscape() bool {
	rest := p.buf[p.pos:]
	return len(rest) < len(`\u0000`) && rest[0] == '\\' || strings.HasPrefix(p.calls.Quote, string(rest))
}

// closerInText returns where the broken call's markup goes on: at a closer that an unclosed string ran over, if any.
func (p *Parser) closerInText() int {
	for at := max(p.call.object.reader.LastText(), p.call.body); at < p.pos; at++ {
		c := cursor{text: p.buf[:p.pos]}
		for i := range p.lexicon.entries {
			e := &p.lexicon.entries[i]
			if p.buf[at] != e.Text[0] {
				break
			}
			t := tag{role: e.Role}
			if c.at = at; (t.closesCall() || e.Role == dialect.ThinkClose && p.section == Reasoning) && c.take(e.Text) {
				return at
			}
		}
	}
	return p.pos
}

// readAfterObject makes sure that the object's closing brace was not part of a value.
func (p *Parser) readAfterObject() bool {
	call, c := &p.call, cursor{text: p.buf, at: p.pos}
	stray := c.takeWhile(maxPadding, func(b byte) bool { return isSpace(b) || strings.IndexByte("]});`", b) >= 0 })
	at := c.at
	t, result := p.tagAt(at)
	if result == undecided || c.ranOut && !p.eof {
		return false
	}
	end := p.pos + len(bytes.TrimRight(stray, " \t\r\n"))
	if end > p.pos && !call.listed {
		call.note(MendedArguments)
	}
	switch {
	case call.unmarked && !p.endsUnmarked(&t, result, end):
		p.revert(end)
	case call.object.reader.SawBareString && (at > p.pos || t.role != dialect.CallClose):
		call.good = progress{}
		p.reject(BadArguments, at) // the brace may be part of that string
	case result == found && t.role == dialect.Noise && !t.cut:
		call.note(StrayMarker)
		p.pos = t.End
	case result == found && (t.role == dialect.ValueClose || t.opensArgument()):
		p.reject(BadArguments, at) // the object was one argument's value
	case result == found && t.role == dialect.CallClose:
		call.noteSpelling(&t)
		p.closeCall(t.End, true)
	case result == found || at == len(p.buf):
		p.block.open = p.block.open || t.role == dialect.WrapClose
		isClosed := t.closesCall() || t.cut || p.cut || result == absent && p.options.Dialect.Messages != nil
		p.closeCall(end, isClosed)
	default:
		return p.readTextAfterObject(&c, end)
	}
	return true
}

// endsUnmarked reports whether a call with no opener has a closer, or is the whole answer.
func (p *Parser) endsUnmarked(t *tag, result finding, end int) bool {
	if result == found {
		return t.closesCall() || t.opensCall() || t.cut
	}
	return !p.saved.speech.started[Content] && p.eof && end == p.pos && len(bytes.TrimSpace(p.buf[end:])) == 0
}

func (p *Parser) readTextAfterObject(c *cursor, end int) bool {
	call, start := &p.call, c.at
	if call.object.envelope && p.block.open {
		c.take(",")
		c.takeWhile(maxPadding, isSpace)
		if c.peek() == '{' {
			p.closeCall(c.at, true)
			return true
		}
	}
	c.at = start
	line := c.takeWhile(maxPadding, func(b byte) bool { return b != '\n' && b != '<' })
	switch {
	case c.ranOut && !p.eof:
		return false
	case p.calls.Style == dialect.TaggedArguments && !call.object.envelope:
		p.reject(BadArguments, start) // the object may be the start of a value that lost its opener
	case p.buf[start] == '<':
		p.closeCall(end, false)
	case p.buf[start] == ',' || p.buf[start] == '{' || bytes.ContainsAny(line, `"}`):
		p.reject(BadArguments, start)
	default:
		p.closeCall(end, false)
	}
	return true
}

package parser

import (
	"bytes"
	"slices"
	"strings"

	"gasket/internal/chat"
	"gasket/internal/dialect"
	"gasket/internal/schema"
)

// tool is a declared tool that the output has named.
type tool struct {
	*chat.Tool
	schema *schema.Schema
}

// toolset reads a tool's schema only when the tool is called.
type toolset struct {
	declared []chat.Tool
	limits   schema.Limits
	used     []*tool
}

func (s *toolset) find(name string) *tool {
	if i := slices.IndexFunc(s.used, func(t *tool) bool { return t.Name == name }); i >= 0 {
		return s.used[i]
	}
	for i := range s.declared {
		if declared := &s.declared[i]; declared.Name == name {
			s.used = append(s.used, &tool{declared, schema.New(declared.Parameters, s.limits)})
			return s.used[len(s.used)-1]
		}
	}
	return nil
}

// only returns the one declared tool that fits, or nil.
func (s *toolset) only(fits func(name string) bool) *tool {
	var name string
	for i := range s.declared {
		if candidate := s.declared[i].Name; fits(candidate) {
			if name != "" && name != candidate {
				return nil
			}
			name = candidate
		}
	}
	if name == "" {
		return nil
	}
	return s.find(name)
}

// readName reads a name that follows its opener as bare text.
func (p *Parser) readName() bool {
	at, t, result := p.next(p.pos)
	if result == undecided {
		return false
	}
	if result == found && !t.cut && (t.role == dialect.CallOpen || t.role == dialect.Noise) {
		p.call.note(StrayMarker)
		p.pos = t.End
		return true
	}
	c := cursor{text: p.buf, at: at}
	name := c.takeWhile(maxName, func(b byte) bool { return b != '\n' && b != '<' && b != '{' && b != '(' })
	if len(name) == maxName {
		p.reject(BadName, at)
		return true
	}
	if t, result = p.tagAt(c.at); result == undecided || c.ranOut && !p.eof {
		return false
	}
	switch {
	case c.ranOut && p.cut && (!p.call.loose || p.mayBeginName(name)):
		p.dropCutCall()
	case len(name) == 0 && c.peek() == '{':
		p.beginObject(at)
	case result == found && t.role == dialect.KeyClose && p.tools.find(strings.TrimSpace(string(name))) != nil:
		p.setName(name, c.at)
		p.call.note(StrayMarker)
		p.pos, p.mode = t.End, betweenArguments
	case result == found && t.role == dialect.KeyClose:
		p.splitFusedKey(name, Span{at, c.at})
	case p.setName(name, c.at):
		p.pos, p.mode = c.at, betweenArguments
	}
	return true
}

func (p *Parser) mayBeginName(text []byte) bool {
	return slices.ContainsFunc(p.tools.declared, func(t chat.Tool) bool { return strings.HasPrefix(t.Name, string(text)) })
}

// splitFusedKey reads "run_jobcmd</arg_key>" if only one tool and key spell it.
func (p *Parser) splitFusedKey(text []byte, span Span) {
	only := p.tools.only(func(name string) bool {
		key, ok := bytes.CutPrefix(text, []byte(name))
		return ok && p.tools.find(name).schema.Has(strings.TrimSpace(string(key)))
	})
	if only == nil {
		p.reject(BadName, span.End)
		return
	}
	p.call.name, p.call.tool = only.Name, only
	p.call.note(MissingOpener)
	p.pos, p.mode = span.Start+len(only.Name), inKey
}

// setName records the call's name, which ends at end. It returns false if that settled the call's fate.
func (p *Parser) setName(written []byte, end int) bool {
	c := &p.call
	name, tool, mended := p.resolveName(strings.TrimSpace(string(written)))
	c.name, c.tool = name, tool
	if mended {
		c.note(MendedName)
	}
	switch {
	case tool != nil:
		return true
	case !isWellFormedName(name) || c.loose || c.unmarked || c.inferredName:
		p.rejectName(name, end)
		return false
	case p.mayPause(Parameter):
		p.pauseAt(Broken, UndeclaredTool)
		return false
	}
	return true
}

// rejectName gives up on the call. What starts as a declared name and runs away still says which tool was meant.
func (p *Parser) rejectName(name string, end int) {
	if !p.call.loose {
		p.call.tool = p.tools.only(func(declared string) bool {
			rest, ok := strings.CutPrefix(name, declared)
			return ok && rest != "" && !isNameByte(rest[0])
		})
	}
	p.reject(BadName, end)
}

// resolveName removes the dialect's own decoration, and any other if exactly one declared tool then fits.
func (p *Parser) resolveName(written string) (name string, declared *tool, mended bool) {
	name, prefixed := strings.CutPrefix(written, p.calls.NamePrefix)
	if p.calls.Indexed() {
		var indexed bool
		name, indexed = cutIndex(name, ":")
		prefixed = prefixed && indexed
	}
	if declared = p.tools.find(name); declared != nil {
		return name, declared, !prefixed
	}
	trimmed := strings.Trim(name, "\"'` \t")
	if declared = p.tools.find(trimmed); declared == nil {
		declared = p.tools.only(func(tool string) bool { return p.decorates(trimmed, tool) })
	}
	if declared != nil {
		return declared.Name, declared, true
	}
	return name, nil, false
}

// decorates reports whether written is name with a namespace before it, or with markup's words after it.
func (p *Parser) decorates(written, name string) bool {
	at := strings.LastIndex(written, name)
	if at < 0 {
		return false
	}
	before, after := written[:at], written[at+len(name):]
	isNamespace := before == "" || before == "functions_" ||
		strings.ContainsAny(before[len(before)-1:], ".:/") && isWellFormedName(before)
	if p.calls.Indexed() {
		after, _ = cutIndex(after, ":_.")
		after = strings.TrimSuffix(after, ":")
	}
	return isNamespace && (after == "" || p.isHeaderWord(after) || p.isOnlyMarkers(after))
}

func (p *Parser) isOnlyMarkers(text string) bool {
	for _, marker := range p.options.Dialect.Markers.List {
		text = strings.ReplaceAll(text, marker.Text, "")
	}
	return strings.TrimSpace(text) == ""
}

// cutIndex removes a last number, and the one of separators that is before it.
func cutIndex(name, separators string) (string, bool) {
	rest := strings.TrimRight(name, "0123456789")
	if rest == name || rest == "" || !strings.ContainsAny(rest[len(rest)-1:], separators) {
		return name, false
	}
	return rest[:len(rest)-1], true
}

func isNameByte(c byte) bool {
	return isLetter(c) || isDigit(c) || strings.IndexByte("_-.:/", c) >= 0
}

func isWellFormedName(name string) bool {
	for i := range len(name) {
		if !isNameByte(name[i]) {
			return false
		}
	}
	return name != ""
}

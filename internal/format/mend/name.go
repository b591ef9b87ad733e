package mend

import (
	"regexp"
	"slices"
	"strings"

	"gasket/internal/format/reader"
	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// readBareName reads a name that stands in no tag. opened says whether its opener was there.
func (m *mender) readBareName(opened bool) Fault {
	c, start := m.c, m.c.At
	prefixed := c.Take(m.Calls.NamePrefix)
	_, isDeclared := c.TakeLongest(m.tools.Names(), func() bool { return !scan.IsNameByte(c.Peek()) || c.Peek() == ':' })
	if !m.sure && !opened && (!isDeclared || !prefixed) {
		return NoCall
	}
	c.TakeUntil("\n<{(")
	written := strings.TrimSpace(string(c.Text[start:c.At]))
	if t := m.Tag(c, nil); t.Role == spec.KeyClose && m.tools.Find(written) == nil {
		// <tool_call>run_jobcmd</arg_key>
		m.Tool = only(m.tools, func(name string) bool {
			return strings.HasPrefix(written, name) && m.tools.Find(name).Has(written[len(name):])
		})
		if m.Tool == nil {
			return BadName
		}
		m.Name, c.At = m.Tool.Name, start+len(m.Tool.Name)
		return ""
	}
	fault := m.setName(written, opened && c.At-start < scan.MaxName)
	if fault != "" && (!opened || written == "") {
		if m.Tool, fault = nil, NoCall; m.sure && m.restOfCallFollows() {
			return BadName
		}
		// Words that the token limit cuts are still words.
		c.RanOut = c.RanOut && (!c.Done || m.mayBeginName(strings.TrimPrefix(written, m.Calls.NamePrefix)))
	}
	return fault
}

// restOfCallFollows reports whether the next marker, if it comes soon, belongs inside a call or closes one.
func (m *mender) restOfCallFollows() bool {
	c := m.c.From(m.c.At)
	for ; c.At-m.c.At < scan.MaxPadding && !c.AtEnd(); c.At++ {
		if t := m.Tag(&c, nil); t.Exact {
			m.c.RanOut = m.c.RanOut || c.Waits()
			return t.Role.InCall() && !t.Role.OpensCall()
		}
	}
	m.c.RanOut = m.c.RanOut || c.Waits()
	return false
}

func (m *mender) mayBeginName(text string) bool {
	return strings.HasPrefix(m.Calls.NamePrefix, text) ||
		slices.ContainsFunc(m.tools.Names(), func(name string) bool { return strings.HasPrefix(name, text) })
}

// setName records the tool. A name that is not declared counts only where the markup says exactly where it ends.
func (m *mender) setName(written string, delimited bool) Fault {
	name, tool, mended := m.resolve(m.tools, written)
	m.Repairs.Note(MendedName, mended) // functions.tide_table, "tide_table"
	if m.Tool = tool; tool != nil || m.sure && delimited && isName(name) {
		m.Name = name
		return ""
	}
	// What starts as a declared name and runs away still says which tool to write again: shelve_book {
	m.Tool = only(m.tools, func(declared string) bool {
		return len(name) > len(declared) && strings.HasPrefix(name, declared) && !scan.IsNameByte(name[len(declared)])
	})
	return BadName
}

var (
	index = regexp.MustCompile(`:\d+$`)
	// The index of functions.run_shell.0, functions_run_shell_3 and functionsrun_shell3, by the byte before the name.
	looseIndex = map[byte]*regexp.Regexp{'_': regexp.MustCompile(`^[_:]\d+$`), 's': regexp.MustCompile(`^:?\d+$`)}
	anyIndex   = regexp.MustCompile(`^(:\d*|\.\d+)$`)
)

// resolve removes the dialect's own decoration, and any other if exactly one declared tool then fits.
func (l *Lexicon) resolve(tools *reader.Tools, written string) (name string, tool *reader.Tool, mended bool) {
	name, regular := strings.CutPrefix(written, l.Calls.NamePrefix)
	if l.Calls.Indexed() {
		name, regular = index.ReplaceAllString(name, ""), regular && index.MatchString(name)
	}
	if tool = tools.Find(name); tool != nil {
		return name, tool, !regular
	}
	for _, marker := range l.Markers {
		written = strings.ReplaceAll(written, marker.Text, "")
	}
	written = strings.Trim(written, "\"'` \t\n")
	if tool = tools.Find(written); tool == nil {
		tool = only(tools, func(declared string) bool { return l.decorates(written, declared) })
	}
	if tool == nil {
		return name, nil, false
	}
	return tool.Name, tool, true
}

// decorates reports whether written is name with a namespace before it, or with a header's words after it.
func (l *Lexicon) decorates(written, name string) bool {
	at := strings.LastIndex(written, name)
	if at < 0 {
		return false
	}
	before, after := written[:at], written[at+len(name):]
	isRunTogether := before == "functions_" || before == "functions" && l.Calls.Indexed()
	if before != "" && !isRunTogether && (!isName(before) || !strings.ContainsAny(before[at-1:], ".:/")) {
		return false
	}
	return after == "" || l.isHeaderWord(after) ||
		l.Calls.Indexed() && (anyIndex.MatchString(after) || isRunTogether && looseIndex[before[at-1]].MatchString(after))
}

// only returns the one declared tool that fits, or nil.
func only(tools *reader.Tools, fits func(name string) bool) *reader.Tool {
	var found string
	for _, name := range tools.Names() {
		if name != found && fits(name) {
			if found != "" {
				return nil
			}
			found = name
		}
	}
	return tools.Find(found)
}

func isName(name string) bool {
	return name != "" && !slices.ContainsFunc([]byte(name), func(b byte) bool { return !scan.IsNameByte(b) })
}

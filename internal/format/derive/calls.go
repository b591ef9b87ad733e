package derive

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gasket/chat"
	"gasket/internal/format/spec"
)

// argumentsMark stands for a call's arguments while the text around them is divided.
const argumentsMark = "\x00"

var placeholders = strings.NewReplacer(
	trialIDs[0], "{id}", trialIDs[1], "{id}", firstName, "{name}", secondName, "{name}", firstKey, "{key}", secondKey, "{key}",
)

// calls returns the markup of a turn that has only calls, with placeholders for their names, ids and keys.
func (d *draft) calls(arguments ...string) string {
	text := d.output(calling(arguments...))
	if d.Answer.Always {
		text, _ = cutStart(text, d.Answer.Open+d.Answer.Close)
	}
	text, _ = cutEnd(text, d.End)
	return placeholders.Replace(strings.TrimSpace(text))
}

// findCalls finds the syntax of the arguments, and then what stands around them in a turn of one call and of two.
func (d *draft) findCalls() error {
	one := d.calls(oneArgument)
	if !strings.Contains(one, firstValue) {
		return errors.New("a turn with a call does not begin as the prompt ends, so the template does not show what the model writes")
	}
	body := d.findBody(one)
	parts := strings.Split(strings.ReplaceAll(one, body, argumentsMark), argumentsMark)
	if len(parts) != 2 || body == "" {
		return fmt.Errorf("the arguments in %q have no syntax that gasket knows", one)
	}
	s := series{open: parts[0], close: parts[1]}
	if parts := strings.Split(strings.ReplaceAll(d.calls(oneArgument, oneArgument), body, argumentsMark), argumentsMark); len(parts) == 3 {
		s = d.divide(markCounters(parts[0], parts[1], parts[2]))
	}
	c := &d.Calls
	padding := s.close[len(trimRight(s.close)):]
	c.BlockOpen, c.Head, c.Tail, c.Between = s.before, s.open, trimRight(s.close), padding+s.between
	if marker := strings.TrimSpace(s.after); c.BlockOpen == "" && marker == d.firstMarker(marker) {
		d.lastStop = marker
	} else if marker != "" {
		c.BlockClose = padding + s.after
	}
	d.findLead()
	return nil
}

var numberOrByte = regexp.MustCompile(`(?s)\d+|.`)

// markCounters puts a placeholder where the second call has a number that is one more than the first's.
func markCounters(first, middle, last string) (string, string, string) {
	before, between, after := numberOrByte.FindAllString(first, -1), numberOrByte.FindAllString(middle, -1), numberOrByte.FindAllString(last, -1)
	align := func(earlier, later []string) {
		for i := range min(len(earlier), len(later)) {
			n, err := strconv.Atoi(earlier[i])
			if err == nil && n < 2 && later[i] == strconv.Itoa(n+1) {
				earlier[i] = []string{"{index}", "{number}"}[n]
				later[i] = earlier[i]
			} else if earlier[i] != later[i] {
				return
			}
		}
	}
	align(between, after)
	slices.Reverse(before)
	slices.Reverse(between)
	align(before, between)
	slices.Reverse(before)
	slices.Reverse(between)
	return strings.Join(before, ""), strings.Join(between, ""), strings.Join(after, "")
}

// findLead finds what stands between the answer and the calls, and whether text may follow them.
func (d *draft) findLead() {
	m, c := calling(oneArgument), &d.Calls
	m.Content = answer
	before, rest, found := strings.Cut(placeholders.Replace(d.output(m)), answer)
	if strings.Contains(before, firstValue) {
		c.TextMayFollow = c.BlockClose != ""
		return
	}
	rest, _ = cutStart(rest, d.Answer.Close)
	opener, _, _ := strings.Cut(placeholder.ReplaceAllString(c.BlockOpen+c.Head, argumentsMark), argumentsMark)
	if opener == "" {
		opener = placeholder.FindString(c.Head)
	}
	if lead, _, follows := strings.Cut(rest, opener); found && follows {
		c.Lead, c.AfterText = lead, true
	}
}

var (
	jsonBody   = regexp.MustCompile(`\{\s*"\{key\}"\s*:\s*"` + firstValue + `"\s*\}`)
	pythonBody = regexp.MustCompile(`\(\s*\{key\}\s*=\s*["']?` + firstValue + `["']?,?\s*\)`)
	bareBody   = regexp.MustCompile(`\{\s*\{key\}:\s*(\S+)` + firstValue + `(\S+?)\s*\}`)
)

// findBody finds the syntax of the arguments, and returns the part of a call with one argument that it covers.
func (d *draft) findBody(one string) string {
	c := &d.Calls
	if body := jsonBody.FindString(one); body != "" {
		return body
	}
	if strings.Contains(d.calls(valued("true")), "True") {
		c.Literals = spec.Python
	}
	if body := pythonBody.FindString(one); body != "" {
		if c.Arguments = spec.Python; c.Literals == "" {
			c.Literals = "json"
		}
		return body
	}
	if match := bareBody.FindStringSubmatch(one); match != nil && len(match[1]) > 1 && len(match[2]) > 1 {
		if c.Quote = match[1]; match[2] != c.Quote {
			c.QuoteClose = match[2]
		}
		return match[0]
	}
	return d.findParameter()
}

func valued(value string) string { return `{"` + firstKey + `": ` + value + `}` }

const trialNumber = "4711"

// findParameter finds the tags around a raw value.
func (d *draft) findParameter() (body string) {
	first, rest, _ := strings.Cut(d.calls(twoArguments), firstValue)
	middle, last, found := strings.Cut(rest, nextValue)
	s := d.divide(first, middle, last)
	if !found || !strings.Contains(s.open, "{key}") {
		return ""
	}
	body = s.open + firstValue + s.close
	p := &d.Calls.Parameter
	p.Open, p.Close, p.Between = s.open, s.close, s.between

	number := d.calls(valued(trialNumber))
	unwrap := func(opener, closer string) bool {
		wrapped := strings.HasSuffix(p.Open, opener) && strings.HasPrefix(p.Close, closer) && !strings.Contains(number, opener+trialNumber)
		if wrapped {
			p.Open, p.Close = strings.TrimSuffix(p.Open, opener), strings.TrimPrefix(p.Close, closer)
		}
		return wrapped
	}
	p.Quoted = unwrap(`"`, `"`)
	p.CDATA = unwrap(spec.CDATAOpen, spec.CDATAClose) || strings.Contains(d.calls(valued(`"a < b & c\n"`)), spec.CDATAOpen)
	if !strings.Contains(number, p.Open) {
		d.findTypes(number)
	}
	d.findItems()
	return body
}

var (
	typeWord   = regexp.MustCompile(`\{\w+\}|\w+`)
	typeValues = map[string]string{
		"string": `"text"`, "integer": trialNumber, "number": "0.5", "boolean": "true", "null": "null", "array": "[1]", "object": `{"a": 1}`,
	}
)

// findTypes finds the word of an opening tag that changes with the value's type, given a call with a number.
func (d *draft) findTypes(number string) {
	p := &d.Calls.Parameter
	for _, at := range typeWord.FindAllStringIndex(p.Open, -1) {
		before, after := p.Open[:at[0]], p.Open[at[1]:]
		opener := regexp.MustCompile(regexp.QuoteMeta(before) + `(\w+)` + regexp.QuoteMeta(after))
		if !opener.MatchString(number) {
			continue
		}
		p.Open, p.Types = before+"{type}"+after, map[string]string{}
		for name, value := range typeValues {
			if match := opener.FindStringSubmatch(d.calls(valued(value))); match != nil {
				p.Types[name] = match[1]
			}
		}
		if t := p.Types; t["string"] == "true" && t["integer"] == "false" {
			p.Open, p.Types = before+"{string}"+after, nil
		} else if len(slices.Compact([]string{t["integer"], t["number"], t["boolean"], t["array"], t["object"]})) == 1 {
			p.Types = map[string]string{"string": t["string"], "other": t["integer"]}
		}
		return
	}
}

// findItems finds the tags around the items of an array, if that is not written as JSON.
func (d *draft) findItems() {
	p := &d.Calls.Parameter
	_, list, _ := strings.Cut(d.calls(valued(`["`+firstValue+`", "`+nextValue+`"]`)), strings.TrimSpace(p.OpenOf("{key}", "array")))
	opener, rest, _ := strings.Cut(list, firstValue)
	gap, _, found := strings.Cut(rest, nextValue)
	if opener = trimLeft(opener); !found || opener == "" || strings.ContainsAny(opener[len(opener)-1:], `"'`) {
		return
	}
	p.ItemOpen, p.ItemClose = strings.TrimSuffix(opener, spec.CDATAOpen), strings.TrimPrefix(strings.TrimSuffix(gap, opener), spec.CDATAClose)
	if p.Types != nil {
		p.ItemOpen = regexp.MustCompile(`\b`+regexp.QuoteMeta(p.TypeWord("string"))+`\b`).ReplaceAllLiteralString(p.ItemOpen, "{type}")
	}
}

// toolText returns instructions for a template that writes calls, and has no place for the list of tools.
func (d *draft) toolText() *spec.ToolText {
	example := d.output(chat.Message{Calls: []chat.Call{{ID: "a1b2c3d4e", Name: "function_name", Arguments: `{"argument_name": "value"}`}}})
	return &spec.ToolText{
		List:   "You can call these functions:\n{tools}\n\nTo call one, reply in exactly this format:\n" + strings.TrimSpace(example),
		Result: spec.Plain().Prompt.ToolText.Result,
	}
}

package derive

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gasket/internal/format/spec"
)

// strings returns all that the model writes as markup.
func (d *draft) strings() []string {
	c, p := &d.Calls, &d.Calls.Parameter
	return []string{
		d.Reasoning.Enter, d.Reasoning.Leave, d.Answer.Open, d.Answer.Close, d.End, c.Lead, c.Quote, c.QuoteClose,
		c.BlockOpen, c.Head, c.Tail, c.Between, c.BlockClose, p.Open, p.Close, p.Between, p.ItemOpen, p.ItemClose,
	}
}

// phrase is the start of a string that has no brackets to show where its marker ends.
var phrase = regexp.MustCompile(`^[^\n{\["]+`)

// plainWord could stand in any answer, so it is no marker.
var plainWord = regexp.MustCompile(`^\pL+$`)

// spell lists the markers that are not one tag in angle brackets. Text with no brackets at the start of the calls
// counts as one only if opensCalls is set, since it may as well begin an answer.
func (d *draft) spell(opensCalls bool) {
	c, p := &d.Calls, &d.Calls.Parameter
	d.Spellings = nil
	add := func(marker string) {
		fixed := placeholder.ReplaceAllString(marker, "{words}")
		for _, spelling := range d.spellings {
			if start, _, _ := strings.Cut(spelling, "{words}"); strings.HasPrefix(marker, start) && d.firstMarker(marker) == marker {
				fixed = spelling
			}
		}
		if marker != "" && !wholeTag.MatchString(fixed) && !strings.HasPrefix(fixed, "{words}") && !slices.Contains(d.Spellings, fixed) {
			d.Spellings = append(d.Spellings, fixed)
		}
	}
	// start takes the text up to the first marker along with it.
	start := func(written string) {
		if written = strings.TrimSpace(written); d.leadingMarker(written) != "" {
			return
		}
		if at := d.marker.FindStringIndex(written); at != nil && !strings.ContainsAny(placeholder.ReplaceAllString(written[:at[0]], ""), "\n{[") {
			add(written[:at[1]])
		} else if marker := strings.TrimSpace(phrase.FindString(written)); !plainWord.MatchString(marker) {
			add(marker)
		} else if strings.HasPrefix(written, marker+"[") {
			add(marker + "[")
		}
	}
	for _, written := range d.strings() {
		for _, marker := range d.markers(written) {
			add(marker)
		}
	}
	for _, written := range []string{d.Reasoning.Enter, d.Reasoning.Leave, d.Answer.Open, d.Answer.Close, c.Lead, c.Quote, c.QuoteClose, p.Open, p.Close, p.ItemOpen, p.ItemClose} {
		start(written)
	}
	// A header between two messages acts as one marker, although it has several, and words.
	for _, written := range []string{d.Reasoning.Enter, d.Reasoning.Leave, d.Answer.Open, d.Answer.Close, d.End} {
		if len(d.markers(written)) > 1 {
			add(strings.TrimSpace(written))
		}
	}
	if p.Open != "" && blank(p.Close) {
		start(c.Tail)
	}
	if opensCalls {
		start(c.BlockOpen + c.Head)
	}
}

// findTokens sorts the template's other markers, and says whether those inside a call are control tokens.
func (d *draft) findTokens() {
	own := strings.Join(d.strings(), "\n")
	d.StopTokens = slices.DeleteFunc(append(slices.Clone(d.stops), d.lastStop), func(stop string) bool { return strings.Contains(own, stop) })
	for _, marker := range d.others {
		isToken := slices.Contains(d.Controls, marker) || d.Controls == nil
		if isToken && !spec.IsCommonTag(marker) && !strings.Contains(own, marker) && !slices.Contains(slices.Concat(d.StopTokens, d.Tokens), marker) {
			d.Tokens = append(d.Tokens, marker)
		}
	}
	// A part of a marker is a token too, which may come alone.
	for _, spelling := range d.spellings {
		for part := range strings.SplitSeq(spelling, "{words}") {
			if d.sigil == "" && strings.Contains(own, part) && !slices.Contains(d.Tokens, part) {
				d.Tokens = append(d.Tokens, part)
			}
		}
	}
	c := &d.Calls
	inner := d.markers(c.Head + c.Parameter.Open + c.Parameter.Close + c.Tail)
	c.InnerTokens = len(inner) > 2 && !slices.ContainsFunc(inner, func(marker string) bool { return !slices.Contains(d.Controls, marker) })
	d.Sigil = d.sigil
	for _, token := range d.Controls {
		if opener := d.leadingMarker(c.BlockOpen + c.Head); wholeTag.MatchString(opener) && strings.HasPrefix(opener, "<"+token) {
			d.Sigil = token
		}
	}
}

// file returns the draft as YAML.
func (d *draft) file() string {
	var out strings.Builder
	out.WriteString("# Derived from a chat template by gasket.\n")
	writeKeys(&out, reflect.ValueOf(d.Dialect), "")
	return out.String()
}

// writeKeys writes the fields that are set. Every string is in double quotes, so that its white space shows.
func writeKeys(out *strings.Builder, group reflect.Value, indent string) {
	for field, value := range group.Fields() {
		key := field.Tag.Get("yaml")
		if key == "" || key == "-" || value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0 {
			continue
		}
		value = reflect.Indirect(value)
		var items []string
		switch v := value.Interface().(type) {
		case string:
			fmt.Fprintf(out, "%s%s: %s\n", indent, key, strconv.QuoteToGraphic(v))
		case bool, int:
			fmt.Fprintf(out, "%s%s: %v\n", indent, key, v)
		case []string:
			for _, item := range v {
				items = append(items, strconv.QuoteToGraphic(item))
			}
			fmt.Fprintf(out, "%s%s: [%s]\n", indent, key, strings.Join(items, ", "))
		case map[string]string:
			for name, item := range v {
				items = append(items, fmt.Sprintf("%q: %q", name, item))
			}
			slices.Sort(items)
			fmt.Fprintf(out, "%s%s: {%s}\n", indent, key, strings.Join(items, ", "))
		default:
			if key == ",inline" {
				writeKeys(out, value, indent)
			} else {
				fmt.Fprintf(out, "%s%s:\n", indent, key)
				writeKeys(out, value, indent+"  ")
			}
		}
	}
}

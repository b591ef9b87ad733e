package spec

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Version is that of the dialect files which this release reads.
const Version = 1

// Load reads a dialect file. An error names the line at fault.
func Load(source []byte) (*Dialect, error) {
	d := &Dialect{compiled: &compiled{}}
	var err error
	if d.file, err = decode(source, d); err != nil {
		return nil, err
	}
	d.compileTags()
	if err := d.validate(); err != nil {
		return nil, err
	}
	d.derive()
	for i := range d.Layouts {
		if err := d.applyLayout(i); err != nil {
			return nil, err
		}
	}
	d.findReleases()
	return d, nil
}

// findReleases makes a dialect for each form that has signs. It reads the other forms too.
func (d *Dialect) findReleases() {
	var releases []*Dialect
	forms := append(slices.Clone(d.Forms), d.Calls)
	for i, form := range forms {
		if len(form.Signs) == 0 {
			continue
		}
		release := *d
		release.Calls, release.Markers, release.Layouts, release.compiled = form, nil, nil, &compiled{}
		release.Forms, release.releases, release.isRelease = slices.Delete(slices.Clone(forms), i, i+1), nil, true
		release.findMarkers()
		releases = append(releases, &release)
	}
	d.releases = releases
}

// Releases returns the dialects that For may choose by the signs of a form.
func (d *Dialect) Releases() []*Dialect { return d.releases }

// Errorf returns an error with the line of a key, such as "calls.head", or else of the nearest key above it.
func (d *Dialect) Errorf(key, format string, args ...any) error {
	return lineError(d.file.line(key), "%s %s", key, fmt.Sprintf(format, args...))
}

// derive fills in the facts that follow from those in the file.
func (d *Dialect) derive() {
	r := &d.Reasoning
	r.Open, r.Close = strings.TrimSpace(r.Enter), strings.TrimSpace(r.Leave)
	if tags := d.Tags(r.Open); len(tags) > 0 {
		r.Label = r.Open[tags[len(tags)-1][1]:]
	}
	if m := d.Messages; m != nil {
		r.Close, r.Leave, d.Calls.Single = m.Close, m.Close+m.Open, m.CallStop != ""
	}
	d.Calls.derive(d)
	for i := range d.Forms {
		d.Forms[i].derive(d)
	}
	for i := range d.Variants {
		d.Variants[i].derive(d)
	}
	d.findMarkers()
}

// text is one of a dialect's strings, with its key.
type text struct {
	key   string
	value *string
}

func (c *CallText) texts(prefix string) []text {
	return []text{
		{prefix + ".lead", &c.Lead}, {prefix + ".block_open", &c.BlockOpen}, {prefix + ".head", &c.Head},
		{prefix + ".parameter.open", &c.Parameter.Open}, {prefix + ".parameter.close", &c.Parameter.Close},
		{prefix + ".tail", &c.Tail}, {prefix + ".between", &c.Between}, {prefix + ".block_close", &c.BlockClose},
	}
}

func paddedTexts(r *ReasoningText, c *CallText) []text {
	return append([]text{{"reasoning.open", &r.Enter}, {"reasoning.close", &r.Leave}}, c.texts("calls")...)
}

func (d *Dialect) applyLayout(i int) error {
	layout, own := &d.Layouts[i], *d
	layout.Dialect, own.Layouts, own.compiled = &own, nil, &compiled{}
	given := paddedTexts(&layout.Reasoning, &layout.Calls)
	for j, usual := range paddedTexts(&own.Reasoning.ReasoningText, &own.Calls.CallText) {
		key := fmt.Sprintf("layouts[%d].%s", i, usual.key)
		if !d.file.has(key) {
			continue
		}
		if isReasoning := j < 2 && d.Messages == nil; !isReasoning && withoutSpace(*given[j].value) != withoutSpace(*usual.value) {
			return d.Errorf(key, "may differ from %s only in white space", usual.key)
		}
		*usual.value = *given[j].value
	}
	if d.Messages == nil {
		own.Markers = nil
		own.derive()
		own.findReleases()
	}
	return nil
}

// PaddedAs returns the dialect with the white space of another, in each string that differs in nothing else.
func (d *Dialect) PaddedAs(other *Dialect) *Dialect {
	own := *d
	own.Layouts, own.compiled = nil, &compiled{}
	given := paddedTexts(&other.Reasoning.ReasoningText, &other.Calls.CallText)
	for i, usual := range paddedTexts(&own.Reasoning.ReasoningText, &own.Calls.CallText) {
		if withoutSpace(*given[i].value) == withoutSpace(*usual.value) {
			*usual.value = *given[i].value
		}
	}
	return &own
}

func withoutSpace(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsSpace), "")
}

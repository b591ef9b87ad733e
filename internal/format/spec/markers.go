package spec

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Marker is one piece of markup. A dialect's markers are found in the strings that it writes by.
type Marker struct {
	// Pattern is the whole marker, with any placeholders, and Text is the part before the first of them.
	Pattern, Text string
	Role          Role
	// Inner markers are ordinary text outside a call, as </parameter> is.
	Inner bool
	// Variant markers belong to one of the dialect's Variants, and Borrowed ones to its OtherOpeners and OtherClosers.
	Variant, Borrowed bool
	// Part is set for a control token that stands inside longer markers.
	Part bool
}

// IsLoose reports whether only a name or a key makes the marker, as in <{key}>, so that it looks like any tag in a value.
func (m *Marker) IsLoose() bool { return m.Text == "<" || m.Text == "</" }

var phrase = regexp.MustCompile(`^\pL[\pL ,']*[:.]?$`)

// IsPhrase reports whether the marker is plain words, which any text may have too.
func (m *Marker) IsPhrase() bool { return phrase.MatchString(m.Pattern) }

// Role is what a marker does.
type Role uint8

// The roles of markers.
const (
	// Noise has no place in a reply.
	Noise Role = iota
	ThinkOpen
	ThinkClose

	// WrapOpen and WrapClose surround one call, or a block of them.
	WrapOpen
	WrapClose
	// CallOpen is followed by the tool's name, and NamedCallOpen carries it.
	CallOpen
	NamedCallOpen
	CallClose
	// ArgumentsOpen stands between the name and the arguments.
	ArgumentsOpen

	// ParameterOpen carries a key and opens its value. KeyOpen, KeyClose and ValueOpen do so in three steps.
	ParameterOpen
	KeyOpen
	KeyClose
	ValueOpen
	ValueClose

	// HeaderOpen begins a message, and ChannelField and TypeField a part of its header.
	HeaderOpen
	ChannelField
	TypeField
	// BodyOpen ends a header. So do ThinkOpen and ArgumentsOpen, which also say what the body is.
	BodyOpen
	MessageClose
	// CallStop ends a call, after which only further calls count. TurnEnd ends the turn.
	CallStop
	TurnEnd

	// AnswerOpen and AnswerClose surround the text that is meant for the user.
	AnswerOpen
	AnswerClose
	// Joint stands between the parts of a turn, and says nothing of what follows.
	Joint
)

// OpensCall reports whether a call can begin with the marker.
func (r Role) OpensCall() bool { return r == WrapOpen || r == CallOpen || r == NamedCallOpen }

// ClosesCall reports whether a call can end with the marker.
func (r Role) ClosesCall() bool { return r == CallClose || r == WrapClose || r.EndsMessage() }

// OpensArgument reports whether a tagged argument begins with the marker.
func (r Role) OpensArgument() bool { return r == ParameterOpen || r == KeyOpen }

// InCall reports whether the marker is part of a call.
func (r Role) InCall() bool { return WrapOpen <= r && r <= ValueClose }

// OpensHeader reports whether a message can begin with the marker.
func (r Role) OpensHeader() bool { return r == HeaderOpen || r == ChannelField }

// OpensBody reports whether the marker is the last of a header.
func (r Role) OpensBody() bool { return r == BodyOpen || r == ThinkOpen || r == ArgumentsOpen }

// EndsMessage reports whether the marker closes a message.
func (r Role) EndsMessage() bool { return r == MessageClose || r == CallStop || r == TurnEnd }

var (
	tagPattern = regexp.MustCompile(`<[^<>]+>`)
	// A stop token such as <eos> or [EOS] also stands in people's code, so its spelling alone is no marker.
	bracketedWord = regexp.MustCompile(`^[<\[]/?\w+[>\]]$`)
)

// Tags returns where the markers stand in one of the dialect's strings.
func (d *Dialect) Tags(written string) [][]int { return d.tags.FindAllStringIndex(written, -1) }

func (d *Dialect) compileTags() {
	var options []string
	for _, spelling := range slices.SortedStableFunc(slices.Values(d.Spellings), func(a, b string) int { return len(b) - len(a) }) {
		options = append(options, strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(spelling)), `\{words\}`, ".*?"))
	}
	d.tags = regexp.MustCompile(strings.Join(append(options, tagPattern.String()), "|"))
}

func (d *Dialect) beginsWithTag(written string) bool {
	at := d.tags.FindStringIndex(strings.TrimSpace(written))
	return at != nil && at[0] == 0
}

// IsCommonTag reports whether a marker, such as <answer>, could as well stand in anyone's document.
func IsCommonTag(marker string) bool { return bracketedWord.MatchString(marker) }

// hermesEnvelope is what may stand outside the tags of a call that InTags accepts.
var hermesEnvelope = regexp.MustCompile(`^(\{"name":"\{name\}","(arguments|parameters|input|args)":\}|([A-Za-z_]+[.:])?\{name\}(:\{index\})?)?(\{key\})?$`)

// InTags reports whether the calls have one form, in which each part has its own tags in angle brackets.
// The mender can then go by the role of a tag wherever it stands. In other dialects it goes by the order of the strings.
func (d *Dialect) InTags() bool {
	c, p := &d.Calls, &d.Calls.Parameter
	if d.Messages != nil || !d.HasCalls() {
		return true
	}
	all := c.Lead + c.BlockOpen + c.Head + c.Tail + c.Between + c.BlockClose + p.Open + p.Close
	tags := d.tags.FindAllString(all, -1)
	return len(d.Forms) == 0 && c.Arguments != Python && !p.Nested() && !p.CDATA && !p.Quoted && p.Between == "" &&
		(p.Open == "") == (p.Close == "") && (c.BlockOpen == "") == (c.BlockClose == "") && strings.TrimSpace(c.Lead+c.Between) == "" &&
		d.beginsWithTag(c.Head) && d.tags.MatchString(c.Tail+c.BlockClose) && !placeholder.MatchString(c.Tail+p.Close) &&
		len(d.Tags(c.BlockOpen)) < 2 && len(d.Tags(c.BlockClose)) < 2 && len(d.Tags(c.Head)) < 3 && len(d.Tags(c.Tail)) < 3 &&
		len(d.Tags(p.Close)) < 2 && slices.Contains([]int{0, 1, 3}, len(d.Tags(p.Open))) &&
		slices.Equal(tags, tagPattern.FindAllString(all, -1)) && hermesEnvelope.MatchString(withoutSpace(d.tags.ReplaceAllString(all, ""))) &&
		(len(d.Spellings) == 0 || len(tags) == len(slices.Compact(slices.Sorted(slices.Values(tags)))))
}

// HasRole reports whether one of the dialect's markers has the role.
func (d *Dialect) HasRole(role Role) bool {
	return slices.ContainsFunc(d.Markers, func(m Marker) bool { return m.Role == role })
}

// findMarkers fills in the markers. One that stands in two strings keeps its first role.
func (d *Dialect) findMarkers() {
	if d.Messages != nil {
		d.addMessageMarkers()
	} else {
		d.addTags(d.Reasoning.Open, ThinkOpen)
		d.addTags(d.Reasoning.Close, ThinkClose)
		for _, opener := range d.Reasoning.OtherOpeners {
			d.add(Marker{Pattern: opener, Role: ThinkOpen, Borrowed: true})
		}
		for _, closer := range d.Reasoning.OtherClosers {
			d.add(Marker{Pattern: closer, Role: ThinkClose, Borrowed: true})
		}
		d.addTags(d.Answer.Open, AnswerOpen)
		d.addCallMarkers(&d.Calls, false)
		for i := range d.Forms {
			if len(d.Forms[i].Signs) == 0 || !d.isRelease {
				d.addCallMarkers(&d.Forms[i], false)
			}
		}
		// To one release, the markers that only others write are words like any.
		own := len(d.Markers)
		for i := range d.Forms {
			d.addCallMarkers(&d.Forms[i], false)
		}
		for i := own; i < len(d.Markers); i++ {
			d.Markers[i].Inner = true
		}
		d.addTags(d.Answer.Close, AnswerClose)
		d.addTags(d.End, TurnEnd)
		d.addTags(d.Calls.Lead+d.Calls.Between, Joint)
	}
	for i := range d.Variants {
		d.addCallMarkers(&d.Variants[i], true)
	}
	for _, token := range slices.Concat(d.Tokens, slices.DeleteFunc(slices.Clone(d.StopTokens), bracketedWord.MatchString)) {
		d.add(Marker{Pattern: token})
	}
	d.addTags(d.Calls.Quote+d.Calls.QuoteClose, Noise)
	// The first marker that fits is taken, so one that begins another must come after it.
	longer := func(m Marker) (n int) {
		for _, other := range d.Markers {
			if other.Text != m.Text && strings.HasPrefix(other.Text, m.Text) {
				n++
			}
		}
		return n
	}
	d.Markers = slices.SortedStableFunc(slices.Values(d.Markers), func(a, b Marker) int { return longer(a) - longer(b) })
	for i, m := range d.Markers {
		d.Markers[i].Part = m.Role == Noise && slices.ContainsFunc(d.Markers, func(other Marker) bool {
			return other.Role != Noise && strings.Contains(other.Pattern, m.Text)
		})
	}
}

func (d *Dialect) addCallMarkers(calls *Calls, variant bool) {
	first := len(d.Markers)
	d.addTags(calls.BlockOpen, WrapOpen)
	d.addTags(calls.BlockClose, WrapClose)
	// Of two openers, the outer one is a wrapper. So is the only one of an envelope, which may be one of several.
	beforeName, afterName, _ := strings.Cut(calls.Head, "{name}")
	switch named := slices.IndexFunc(d.Tags(calls.Head), func(at []int) bool { return at[0] < len(beforeName) && at[1] > len(beforeName) }); {
	case calls.Enveloped && calls.BlockOpen == "", calls.Enveloped && d.InTags():
		d.addTags(beforeName, WrapOpen)
		d.addTags(calls.Tail, WrapClose)
	case named >= 0:
		d.addTags(calls.Head[:d.Tags(calls.Head)[named][0]], WrapOpen)
		d.addTags(calls.Head[:d.Tags(calls.Head)[named][1]], NamedCallOpen)
		d.addTags(calls.Head, ArgumentsOpen)
	default:
		d.addTags(beforeName, CallOpen)
		d.addTags(afterName, ArgumentsOpen)
	}
	if d.InTags() || calls.BlockOpen == "" {
		d.addTags(calls.Tail, CallClose, WrapClose)
	}
	d.addTags(calls.Tail, CallClose)
	if len(d.Tags(calls.Parameter.Open)) == 1 {
		d.addTags(calls.Parameter.Open, ParameterOpen)
	} else {
		d.addTags(calls.Parameter.Open, KeyOpen, KeyClose, ValueOpen)
	}
	d.addTags(calls.Parameter.ItemOpen, ParameterOpen)
	d.addTags(calls.Parameter.Close+calls.Parameter.ItemClose+calls.Parameter.Between, ValueClose)

	wrapped := d.HasRole(WrapOpen)
	for i := first; i < len(d.Markers); i++ {
		m := &d.Markers[i]
		isOutermost := m.Role == WrapOpen || m.Role == WrapClose || !wrapped && (m.Role.OpensCall() || m.Role == CallClose)
		m.Variant, m.Inner = variant, !calls.InnerTokens && (variant || !isOutermost)
	}
}

func (d *Dialect) addMessageMarkers() {
	m := d.Messages
	d.addTags(m.Open, HeaderOpen)
	d.addTags(m.Close, MessageClose)
	d.addTags(m.CallStop, CallStop)
	for _, token := range d.StopTokens {
		d.addTags(token, TurnEnd)
	}
	if len(m.Channels) > 0 {
		d.addTags(m.Answer, ChannelField, BodyOpen)
		d.addTags(d.Calls.Head, TypeField)
	}
	for _, answer := range append([]string{m.Answer}, m.OtherAnswers...) {
		d.addTags(answer, BodyOpen)
	}
	d.addTags(d.Reasoning.Open, ThinkOpen)
	d.addTags(d.Calls.Head, ArgumentsOpen)
}

// addTags gives the tags in written these roles in turn. The last role serves for all that are left.
func (d *Dialect) addTags(written string, roles ...Role) {
	for i, at := range d.Tags(written) {
		d.add(Marker{Pattern: written[at[0]:at[1]], Role: roles[min(i, len(roles)-1)]})
	}
}

func (d *Dialect) add(marker Marker) {
	marker.Text = fixedPart(marker.Pattern)
	if marker.Text != "" && !slices.ContainsFunc(d.Markers, func(m Marker) bool { return m.Text == marker.Text }) {
		d.Markers = append(d.Markers, marker)
	}
}

// TokenOf returns the part of a marker that a vocabulary may have a control token for.
func (d *Dialect) TokenOf(marker string) string {
	if d.Sigil != "" && strings.Contains(marker, d.Sigil) {
		return d.Sigil
	}
	if len(d.Spellings) > 0 {
		return cmp.Or(tagPattern.FindString(marker), marker)
	}
	return marker
}

// OwnMarkers returns the markers that the dialect itself writes.
func (d *Dialect) OwnMarkers() []Marker {
	return slices.DeleteFunc(slices.Clone(d.Markers), func(m Marker) bool { return m.Variant || m.Borrowed })
}

package spec

import (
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
	// Variant markers belong to one of the dialect's Variants, and Borrowed ones to its OtherClosers.
	Variant, Borrowed bool
}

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
func (d *Dialect) Tags(written string) [][]int { return tagPattern.FindAllStringIndex(written, -1) }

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
		for _, closer := range d.Reasoning.OtherClosers {
			d.add(Marker{Pattern: closer, Role: ThinkClose, Borrowed: true})
		}
		d.addCallMarkers(&d.Calls, false)
	}
	for i := range d.Variants {
		d.addCallMarkers(&d.Variants[i], true)
	}
	for _, token := range slices.Concat(d.Tokens, slices.DeleteFunc(slices.Clone(d.StopTokens), bracketedWord.MatchString)) {
		d.add(Marker{Pattern: token})
	}
	d.addTags(d.Calls.Quote, Noise)
}

func (d *Dialect) addCallMarkers(calls *Calls, variant bool) {
	first := len(d.Markers)
	d.addTags(calls.BlockOpen, WrapOpen)
	d.addTags(calls.BlockClose, WrapClose)
	// Of two openers, the outer one is a wrapper. So is the only one of an envelope, which may be one of several.
	beforeName, afterName, _ := strings.Cut(calls.Head, "{name}")
	switch named := slices.IndexFunc(d.Tags(calls.Head), func(at []int) bool { return at[0] < len(beforeName) && at[1] > len(beforeName) }); {
	case calls.Enveloped:
		d.addTags(beforeName, WrapOpen)
		d.addTags(calls.Tail, WrapClose)
	case named >= 0:
		d.addTags(beforeName, WrapOpen)
		d.addTags(calls.Head, NamedCallOpen)
	default:
		d.addTags(beforeName, CallOpen)
		d.addTags(afterName, ArgumentsOpen)
	}
	d.addTags(calls.Tail, CallClose, WrapClose)
	if len(d.Tags(calls.Parameter.Open)) == 1 {
		d.addTags(calls.Parameter.Open, ParameterOpen)
	} else {
		d.addTags(calls.Parameter.Open, KeyOpen, KeyClose, ValueOpen)
	}
	d.addTags(calls.Parameter.Close, ValueClose)

	wrapped := d.HasRole(WrapOpen)
	for i := first; i < len(d.Markers); i++ {
		m := &d.Markers[i]
		isOutermost := m.Role == WrapOpen || m.Role == WrapClose || !wrapped && (m.Role == CallOpen || m.Role == CallClose)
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
	marker.Text, _, _ = strings.Cut(marker.Pattern, "{")
	if !slices.ContainsFunc(d.Markers, func(m Marker) bool { return m.Text == marker.Text }) {
		d.Markers = append(d.Markers, marker)
	}
}

// TokenOf returns the part of a marker that a vocabulary may have a control token for.
func (d *Dialect) TokenOf(marker string) string {
	if d.Sigil != "" && strings.Contains(marker, d.Sigil) {
		return d.Sigil
	}
	return marker
}

// OwnMarkers returns the markers that the dialect itself writes.
func (d *Dialect) OwnMarkers() []Marker {
	return slices.DeleteFunc(slices.Clone(d.Markers), func(m Marker) bool { return m.Variant || m.Borrowed })
}

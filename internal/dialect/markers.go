package dialect

// Markers lists what the parser takes for markup. It also recognises damaged spellings of each.
type Markers struct {
	List []Marker
	// Sigils make any tag markup whose name begins with one, whatever the rest is.
	Sigils []string
	// Bar is set where every tag of the shape <|word|> is markup, and is that bar.
	Bar string
}

// Marker is one piece of markup.
type Marker struct {
	// Text is the whole marker or, for one that carries a name, its start.
	Text string
	Role Role
	Kind Kind
}

// Kind says how far a marker's spelling can be trusted.
type Kind uint8

const (
	// Own markers do not occur in ordinary text, and neither do their near spellings.
	Own Kind = iota
	// Common markers are also everyday XML, so outside a call only their exact spelling counts.
	Common
	// Borrowed markers belong to another format. They count only in a call that turns out whole.
	Borrowed
)

// Role is what a marker does.
type Role uint8

// The roles of markers.
const (
	// Noise is dropped wherever it stands.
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

// Who writes the marker that opens the reasoning.
const (
	openedByModel  = false
	openedByPrompt = true
)

// thinkMarkers and thinkTags serve the families that reason between <think> and </think>.
var thinkMarkers = []Marker{{Text: "<think>", Role: ThinkOpen}, {Text: "</think>", Role: ThinkClose}}

func thinkTags(leave string, promptOpens bool) Reasoning {
	return Reasoning{Open: "<think>", Close: "</think>", Leave: leave, PromptOpens: promptOpens}
}

package chat

// Role is the author of a message. The APIs' developer role is System.
type Role string

// The roles of a conversation.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	// ToolResult answers one call of an earlier assistant message.
	ToolResult Role = "tool"
)

// Message is one entry of a conversation.
type Message struct {
	Role Role
	Name string
	// Content is the message's text, with its parts already joined.
	Content string
	Media   []Media

	// Reasoning and Calls belong to an assistant message.
	Reasoning string
	Calls     []Call

	// CallID names the call that a ToolResult answers.
	CallID string
}

// Call is one use of a tool.
type Call struct {
	ID   string
	Name string
	// Arguments is a JSON object in a reply. In a history it is whatever the client sent back.
	Arguments string
}

// Media is a part of a message that is not text.
type Media struct {
	Kind MediaKind
	// URL is a web address or a data URI. gasket never fetches it.
	URL string
	// At is the offset in Content before which the part stands.
	At int
}

// MediaKind is the kind of a Media part, as a noun.
type MediaKind string

// The kinds of a Media part.
const (
	Image MediaKind = "image"
	Audio MediaKind = "audio"
	Video MediaKind = "video"
	File  MediaKind = "file"
)

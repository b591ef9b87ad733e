package clienttest

// Fault is one way for a server to go wrong, or to make itself hard to measure.
type Fault string

// Faults of a parser.
const (
	StreamDiffers     Fault = "a streamed answer loses its last token"
	StreamBreaksCall  Fault = "a streamed call loses its last token"
	ReasoningInAnswer Fault = "reasoning comes as content"
	ReasoningBurst    Fault = "reasoning comes in one chunk"
	CutFails          Fault = "a cut reply is an HTTP 500"
	CutLeaks          Fault = "a cut reply ends in half a marker"
	CutCallClosed     Fault = "a cut call is closed"
	CallsLeak         Fault = "calls come as content"
	CallsMerged       Fault = "parallel calls come as one"
	TypesLost         Fault = "every argument is a string"
	OpenerSwallows    Fault = "a misspelled opener swallows the reply"
	CloserAbsorbs     Fault = "a wrong closer puts markup in a value"
	NameRunsAway      Fault = "stray text becomes a name"
	UndeclaredPassed  Fault = "a call to an undeclared tool is delivered"
	LengthHidden      Fault = "a cut reply finishes with stop"
	CallsFinishStop   Fault = "a call finishes with stop"
)

// Faults of a configuration or a model.
const (
	ToolsRefused    Fault = "tools are an HTTP 400"
	ToolsIgnored    Fault = "the template leaves tools out"
	ResultsRefused  Fault = "a tool's result is an HTTP 500"
	NoneLeaks       Fault = "tool_choice none leaks the call"
	RequiredIgnored Fault = "tool_choice required is ignored"
	NamedIgnored    Fault = "a named tool_choice is ignored"
	StrictIgnored   Fault = "a strict schema is not enforced"
	TypedMarkers    Fault = "typed markers become control tokens"
	BudgetIgnored   Fault = "the thinking budget is ignored"
	Gibberish       Fault = "the model writes one word for ever"
	WeakModel       Fault = "the model follows no instruction"
)

// Habits that mislead a benchmark.
const (
	OldReasoningField Fault = "reasoning is named reasoning_content"
	HiddenReasoning   Fault = "reasoning is not sent"
	Buffered          Fault = "nothing is sent until the end"
	EarlyRole         Fault = "the role chunk is sent before prefill"
	NoTokenIDs        Fault = "return_token_ids is ignored"
	NoUsage           Fault = "there is no usage"
	NoCache           Fault = "there is no prefix cache"
	NoCachedCount     Fault = "cached tokens are not reported"
	AlwaysCached      Fault = "every prompt is found in a cache"
)

// Failures, which strike the requests that Server.Fails picks.
const (
	Refusal     Fault = "HTTP 500"
	ErrorEvent  Fault = "an error event after HTTP 200"
	DroppedLine Fault = "the stream stops"
	EmptyReply  Fault = "a clean finish with no tokens"
)

package probe

import (
	"fmt"
	"slices"
	"strconv"

	"gasket/internal/ops/client"
	"gasket/internal/term/escape"
)

// FormatVersion is the version of the report's JSON.
const FormatVersion = 1

// Report holds a column for each server.
type Report struct {
	FormatVersion int       `json:"format_version"`
	Servers       []*Column `json:"servers"`
}

// Column is the outcome of every check on one server.
type Column struct {
	URL     string     `json:"url"`
	API     client.API `json:"api"`
	Model   string     `json:"model"`
	Dialect string     `json:"dialect,omitempty"`
	Checks  []Result   `json:"checks"`
}

// Faulty reports whether any check found a fault.
func (r *Report) Faulty() bool {
	return slices.ContainsFunc(r.Servers, func(s *Column) bool {
		return slices.ContainsFunc(s.Checks, func(c Result) bool { return c.Status == Fault })
	})
}

// Result is the outcome of one check.
type Result struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail,omitempty"`
	// Blame, Advice and Curl belong to a fault or a warning.
	Blame  Blame  `json:"blame,omitempty"`
	Advice string `json:"advice,omitempty"`
	Curl   string `json:"curl,omitempty"`
	// Seen counts the repeats that had this status.
	Seen    int `json:"seen"`
	Repeats int `json:"repeats"`

	request *client.Request
}

// Status is how a check came out.
type Status string

// The statuses.
const (
	Pass Status = "pass"
	// NotShown is neither a pass nor a fault: the model did not do what the check needs.
	NotShown Status = "not_shown"
	// Warning is the model's own mistake, delivered as it was written. A client can answer it with an error.
	Warning Status = "warning"
	Fault   Status = "fault"
)

// Blame is where a fault lies.
type Blame string

// The places of faults.
const (
	Parser        Blame = "parser"
	Configuration Blame = "configuration"
	Model         Blame = "model"
	Unknown       Blame = "unknown"
)

// diagnosis is where a kind of fault lies, and what to do about it.
type diagnosis struct {
	blame  Blame
	advice string
}

var (
	wrongModel = diagnosis{Configuration, "Check the model argument of the engine's command: --served-model-name only renames what is loaded."}
	noParser   = diagnosis{Configuration, "Start the engine with the parsers for this model (vLLM and SGLang: --reasoning-parser, " +
		"--tool-call-parser; vLLM also --enable-auto-tool-choice; llama.cpp: --jinja), or put gasket serve in front of it."}
	badParser  = diagnosis{Parser, "Report the request below to the engine's maintainers, or put gasket serve in front of the engine."}
	noTemplate = diagnosis{Configuration, "Give the engine a chat template that has tools (--chat-template), or use gasket serve --dialect hermes."}
	noGrammar  = diagnosis{Configuration, "The server does not constrain the output. Switch on its structured output, or put gasket serve in front of it."}
	noBudget   = diagnosis{Configuration, "Switch on thinking budgets (vLLM: --reasoning-config; SGLang: --enable-strict-thinking; " +
		"llama.cpp: --reasoning-budget), or put gasket serve in front of the engine."}
	injectable = diagnosis{Configuration, "Any message or tool result can forge a turn. Strip markers from untrusted text, " +
		"or put gasket serve in front of the engine: it encodes them as text."}
	brokenModel = diagnosis{Model, "Run gasket verify on the checkpoint, then check its quantization and chat template."}
	modelsCall  = diagnosis{Model, "Have the client answer such a call with an error, or use gasket serve --strict parameter."}
	unclear     = diagnosis{Unknown, "Send the request below and read the engine's log. Probing it with and without gasket tells parser from model."}
)

func pass() Result { return Result{Status: Pass} }

func notShown(format string, args ...any) Result {
	return Result{Status: NotShown, Detail: fmt.Sprintf(format, args...)}
}

func (x exchange) fault(d diagnosis, format string, args ...any) Result {
	return Result{Status: Fault, Detail: fmt.Sprintf(format, args...), Blame: d.blame, Advice: d.advice, request: x.request}
}

func (x exchange) warning(format string, args ...any) Result {
	result := x.fault(modelsCall, format, args...)
	result.Status = Warning
	return result
}

// quote shows the start of a server's text.
func quote(text string) string { return strconv.Quote(escape.Excerpt(text, 80)) }

// Package mend reads output on which the exact reader has failed.
//
// Its functions are pure. They look at held bytes, and may answer that those were text after all. The comment beside
// each repair is a sample of what it mends.
package mend

import "slices"

// Repair names one kind of thing that is mended or dropped.
type Repair string

// The repairs. Their names appear in metrics, in replies and in the output of gasket parse.
const (
	CutMarker          Repair = "cut_marker"
	CutCall            Repair = "cut_call"
	StrayMarker        Repair = "stray_marker"
	MisspelledMarker   Repair = "misspelled_marker"
	MissingOpener      Repair = "missing_opener"
	MissingCloser      Repair = "missing_closer"
	BadHeader          Repair = "bad_header"
	MendedName         Repair = "mended_name"
	MendedArguments    Repair = "mended_arguments"
	UnwrappedArguments Repair = "unwrapped_arguments"
	UnreadableCall     Repair = "unreadable_call"
	ForbiddenCall      Repair = "forbidden_call"
	DraftedCall        Repair = "drafted_call"
	CallInReasoning    Repair = "call_in_reasoning"
	AfterTurn          Repair = "after_turn"
)

// Repairs lists each repair once.
type Repairs []Repair

// Note adds a repair if it was needed.
func (r *Repairs) Note(repair Repair, needed bool) {
	if needed && !slices.Contains(*r, repair) {
		*r = append(*r, repair)
	}
}

// Fault says why a call cannot be delivered. The names appear in metrics.
type Fault string

// The faults of a call.
const (
	NoCall         Fault = "no_call"
	BadName        Fault = "bad_name"
	BadArguments   Fault = "bad_arguments"
	UnclosedCall   Fault = "unclosed_call"
	UndeclaredTool Fault = "undeclared_tool"
	FailsSchema    Fault = "fails_schema"
)

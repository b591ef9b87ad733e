package api

import (
	"slices"
	"strings"

	"gasket/internal/gateway/fields"
)

// The reply repeats names that the client chose, so both their number and their length are bounded.
const (
	maxLeftOut      = 64
	maxLeftOutBytes = 64
)

// LeaveOut has the reply name something that gasket cannot serve but does not refuse:
// the type of a hosted tool, or a setting that a common client sends unasked.
func (d *Decoder) LeaveOut(name string) {
	name = strings.ToValidUTF8(name[:min(len(name), maxLeftOutBytes)], "")
	if len(d.LeftOut) < maxLeftOut && !slices.Contains(d.LeftOut, name) {
		d.LeftOut = append(d.LeftOut, name)
	}
}

// Asks reads a value, and reports whether it asks for anything: it is neither false nor empty.
func (d *Decoder) Asks() bool { return fields.Field{}.Asks(d.Raw()) }

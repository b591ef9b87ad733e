package telemetry

import (
	"crypto/rand"
	"slices"
	"time"

	"gasket/chat"
	"gasket/internal/format/mend"
	"gasket/internal/format/parse"
	"gasket/internal/gateway/capture"
)

// Capturer keeps a faulty raw output. It may be nil.
type Capturer func(capture.Line)

// Keep captures an output with its faults, if it has any.
func (c Capturer) Keep(options *parse.Options, output []byte, cut bool, faults []string) {
	if c == nil || len(faults) == 0 {
		return
	}
	finish := chat.FinishStop
	if cut {
		finish = chat.FinishLength
	}
	line := capture.LineOf(options, output, finish)
	line.ID, line.Time, line.Faults = rand.Text(), time.Now().UTC().Format(time.RFC3339), faults
	c(line)
}

// Faults lists what the model did wrong in the output that was kept. Being cut short is not its fault.
func (r *Report) Faults() []string {
	return slices.DeleteFunc(append(r.Repairs.Reasons(), r.Guards.Reasons()...), func(reason string) bool {
		return reason == string(mend.CutCall) || reason == string(mend.CutMarker) || reason == Budget || reason == AnswerReserve
	})
}

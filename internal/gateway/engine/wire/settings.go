package wire

import (
	"cmp"
	"strconv"

	"gasket/chat"
)

// ReportedSampling is an engine's defaults, under the names that any of them uses.
type ReportedSampling struct {
	Temperature       *float32 `json:"temperature"`
	TopP              *float32 `json:"top_p"`
	TopK              *int     `json:"top_k"`
	MinP              *float32 `json:"min_p"`
	RepetitionPenalty *float32 `json:"repetition_penalty"`
	RepeatPenalty     *float32 `json:"repeat_penalty"`
	PresencePenalty   *float32 `json:"presence_penalty"`
	FrequencyPenalty  *float32 `json:"frequency_penalty"`
}

// Sampling returns the values as their operator typed them: 0.95, and not the 0.949999988 that llama.cpp reports.
func (r *ReportedSampling) Sampling() chat.Sampling {
	typed := func(value *float32) *float64 {
		if value == nil {
			return nil
		}
		shortest, _ := strconv.ParseFloat(strconv.FormatFloat(float64(*value), 'g', -1, 32), 64) // It has just been written.
		return &shortest
	}
	s := chat.Sampling{
		Temperature: typed(r.Temperature), TopP: typed(r.TopP), MinP: typed(r.MinP),
		RepetitionPenalty: typed(cmp.Or(r.RepetitionPenalty, r.RepeatPenalty)),
		PresencePenalty:   typed(r.PresencePenalty), FrequencyPenalty: typed(r.FrequencyPenalty),
	}
	if r.TopK != nil {
		s.TopK = new(max(*r.TopK, 0))
	}
	return s
}

// Unanswered returns err only if the engine gave no answer at all. One that refuses a question has nothing to tell.
func Unanswered(err error) error {
	if Status(err) != 0 {
		return nil
	}
	return err
}

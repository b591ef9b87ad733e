package run

import (
	"slices"
	"testing"
	"time"

	"gasket/chat"
	"gasket/internal/ops/bench/result"
	"gasket/internal/ops/client"
)

const ms = time.Millisecond

func TestRecordedTimes(t *testing.T) {
	reply := &client.Reply{Content: "abcdefgh", Finish: chat.FinishStop, Usage: chat.Usage{Completion: 7}, Deltas: []client.Delta{
		{At: 100 * ms, Tokens: 2, Part: client.Framing}, {At: 130 * ms, Tokens: 3, Bytes: 4, Part: client.Reasoning},
		{At: 170 * ms, Tokens: 1, Bytes: 4, Part: client.Call},
	}}
	s := NewSample(reply, nil)
	rate, _ := s.DecodeRate()
	if !slices.Equal(s.Stamps, []time.Duration{100 * ms, 100 * ms, 110 * ms, 120 * ms, 130 * ms, 170 * ms}) ||
		s.FirstToken != 130*ms || s.FirstAnswer != 170*ms || int(rate) != 57 || s.Usage.Completion != 7 {
		t.Errorf("%v tokens/s from %+v", rate, s)
	}
}

func TestAnAbsurdCountAllocatesNothing(t *testing.T) {
	s := NewSample(&client.Reply{Content: "a", Usage: chat.Usage{Completion: 1 << 50}, Deltas: []client.Delta{{At: ms, Bytes: 1, Part: client.Content}}}, nil)
	if len(s.Stamps) > 100 || s.Hidden.Verdict != result.Withheld {
		t.Errorf("%d stamps, %+v", len(s.Stamps), s.Hidden)
	}
}

func TestLagIsJudgedAgainstTheTimeMeasured(t *testing.T) {
	calm := slices.Repeat([]time.Duration{ms}, 1000)
	for _, c := range []struct {
		lags []time.Duration
		span time.Duration
		want result.Verdict
	}{
		{calm, 2 * ms, ""},
		{append(slices.Clone(calm), 50*ms), 100 * ms, ""},
		{append(slices.Clone(calm), 900*ms), 2 * time.Second, result.Withheld},
		{[]time.Duration{40 * ms}, 400 * ms, result.Flagged},
		{[]time.Duration{40 * ms}, 4 * time.Second, ""},
	} {
		if got := highLag(slices.Clone(c.lags)).Doubt(c.span); got.Verdict != c.want {
			t.Errorf("%v over %v: %+v", c.lags[len(c.lags)-1], c.span, got)
		}
	}
}

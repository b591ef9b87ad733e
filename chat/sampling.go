package chat

import "cmp"

// Sampling holds the sampler's settings; nil means not set.
type Sampling struct {
	Temperature *float64
	TopP        *float64
	// TopK is off at 0.
	TopK              *int
	MinP              *float64
	RepetitionPenalty *float64
	PresencePenalty   *float64
	FrequencyPenalty  *float64
	// Seed may be RandomSeed.
	Seed      *int64
	LogitBias map[int32]float64
}

// Or fills what s leaves unset from defaults.
func (s Sampling) Or(defaults Sampling) Sampling {
	s.Temperature = cmp.Or(s.Temperature, defaults.Temperature)
	s.TopP = cmp.Or(s.TopP, defaults.TopP)
	s.TopK = cmp.Or(s.TopK, defaults.TopK)
	s.MinP = cmp.Or(s.MinP, defaults.MinP)
	s.RepetitionPenalty = cmp.Or(s.RepetitionPenalty, defaults.RepetitionPenalty)
	s.PresencePenalty = cmp.Or(s.PresencePenalty, defaults.PresencePenalty)
	s.FrequencyPenalty = cmp.Or(s.FrequencyPenalty, defaults.FrequencyPenalty)
	s.Seed = cmp.Or(s.Seed, defaults.Seed)
	if s.LogitBias == nil {
		s.LogitBias = defaults.LogitBias
	}
	return s
}

// AddBias adds to a token's bias.
func (s *Sampling) AddBias(id int32, bias float64) {
	if s.LogitBias == nil {
		s.LogitBias = map[int32]float64{}
	}
	s.LogitBias[id] += bias
}

// RandomSeed asks for another sample each time, even where a default seed is set.
const RandomSeed = -1

// Reseeded returns s with the nth seed after its own, if it has a fixed one.
func (s Sampling) Reseeded(n int) Sampling {
	switch {
	case s.Seed == nil || *s.Seed == RandomSeed:
	case *s.Seed < 0:
		s.Seed = new(*s.Seed - int64(n))
	default:
		s.Seed = new(*s.Seed + int64(n))
	}
	return s
}

// NeutralSampling leaves the model's distribution as it is.
func NeutralSampling() Sampling {
	return Sampling{
		Temperature: new(1.0), TopP: new(1.0), TopK: new(0), MinP: new(0.0),
		RepetitionPenalty: new(1.0), PresencePenalty: new(0.0), FrequencyPenalty: new(0.0),
	}
}

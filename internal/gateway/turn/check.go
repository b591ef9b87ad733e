package turn

import (
	"context"
	"fmt"

	"gasket/chat"
	"gasket/internal/format/grammar"
	"gasket/internal/format/schema"
)

// check refuses what no turn could serve, before any engine is asked.
func (s *Source) check(ctx context.Context, req *chat.Request) error {
	size := int32(s.model.Tokenizer.Size())
	for _, id := range req.StopIDs {
		if id < 0 || id >= size {
			return chat.BadRequest("stop_token_ids", "stop_token_ids has %d, and the vocabulary ends at %d", id, size-1)
		}
	}
	for id := range req.Sampling.LogitBias {
		if id < 0 || id >= size {
			return chat.BadRequest("logit_bias", "logit_bias has the token %d, and the vocabulary ends at %d", id, size-1)
		}
	}
	for i := range req.Tools {
		if err := schema.Measure(req.Tools[i].Parameters, s.config.SchemaLimits); err != nil {
			return chat.BadRequest(fmt.Sprintf("tools[%d].function.parameters", i), "tools[%d]: %v (see --max-schema-expansion)", i, err)
		}
	}
	if req.Format.Kind == chat.FormatText {
		return nil
	}
	if err := schema.Measure(req.Format.Schema, s.config.SchemaLimits); err != nil {
		return chat.BadRequest("response_format", "response_format: %v (see --max-schema-expansion)", err)
	}
	rest := grammar.Rest{At: grammar.Answer, Want: grammar.Formatted, Format: req.Format, Limits: grammar.Limits{Schema: s.config.SchemaLimits}}
	_, err := s.grammars.Build(ctx, rest)
	return err
}

package vllm

import (
	"context"
	"errors"
	"time"

	"gasket/internal/gateway/engine"
)

// RustOwner is what the Rust front end has in owned_by.
const RustOwner = "vllm-frontend-rs"

// ErrNoXGrammar is a Rust front end that gives every grammar to llguidance, as that of vLLM 0.32 does.
// There a grammar in xgrammar's spelling is not refused: it ends the reply at once.
var ErrNoXGrammar = errors.New("this Rust front end of vLLM does not use xgrammar: use that of vLLM 0.35 or later with its default backend, or the Python front end")

// refusalTimeout is short because a refusal does not pass through the engine's queue.
const refusalTimeout = 5 * time.Second

// checkXGrammar sends a structural tag that no other backend reads.
func (s *server) checkXGrammar(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, refusalTimeout)
	defer cancel()
	tag := `{"type":"structural_tag","format":{"type":"const_string","value":"` + engine.CheckLiteral + `"}}`
	stream, err := s.Start(waiting, &engine.Leg{Prompt: []int32{0}, MaxTokens: 1, Grammar: &engine.Grammar{StructuralTag: tag}})
	if err == nil {
		defer stream.Close()
		_, err = stream.Next()
	}
	failure, failed := errors.AsType[*engine.Error](err)
	switch {
	case !failed || failure.LacksRoom():
		return ctx.Err()
	case failure.Cause == engine.Failed:
		return err
	}
	if err := s.Health(ctx); err != nil {
		return err
	}
	return ErrNoXGrammar
}

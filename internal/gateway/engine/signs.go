package engine

import (
	"context"
	"time"
)

// Signs is an engine that can show whether its loop is running. Its health route cannot: that answers from another thread.
type Signs interface {
	// Pulse watches the engine for about so long.
	Pulse(ctx context.Context, patience time.Duration) Pulse
}

// Pulse is what an engine's own signs say.
type Pulse uint8

// The answers of Signs.
const (
	NoSign Pulse = iota
	Working
	Hung
)

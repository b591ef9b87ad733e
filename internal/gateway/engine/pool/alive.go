package pool

import "context"

// WhenDown calls f if the engine is found dead or frozen, until stop is called.
func (r *Replica) WhenDown(f func()) (stop func() bool) { return context.AfterFunc(r.alive, f) }

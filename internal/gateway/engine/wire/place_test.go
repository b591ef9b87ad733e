package wire

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"gasket/internal/gateway/engine"
)

func TestAddedRanksGetTheirShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		placer := ForRanks(2, func(context.Context) (int, error) { return 3, nil })
		for _, want := range []int{2, 3} {
			placer.Recount(t.Context())
			used := map[int]bool{}
			for conversation := range uint64(30) {
				place := placer.Take(&engine.Affinity{Conversation: conversation}, nil)
				used[*place.Rank] = true
				place.Release()
			}
			if len(used) != want {
				t.Errorf("%v are used of %d ranks", used, want)
			}
			time.Sleep(recountInterval)
		}
	})
}

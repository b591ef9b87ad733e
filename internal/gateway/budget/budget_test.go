package budget

import (
	"errors"
	"math"
	"sync"
	"testing"
	"testing/fstest"

	"gasket/chat"
)

const mib = 1 << 20

func wantKind(t *testing.T, err error, kind chat.ErrorKind) {
	t.Helper()
	if refusal, ok := errors.AsType[*chat.Error](err); !ok || refusal.Kind != kind {
		t.Fatalf("got %v, want an error of kind %v", err, kind)
	}
}

// fill admits requests of one size until one is refused, and returns what the budget then holds.
func fill(t *testing.T, b *Budget, size int64) int64 {
	t.Helper()
	for {
		part := b.Open().Part()
		if err := part.Resize(size); err != nil {
			wantKind(t, err, chat.ErrOverloaded)
			return b.Stats().Used
		}
	}
}

// grow returns how much a reply takes before it is refused.
func grow(c *Claim, most int64) (size int64, err error) {
	for part := c.Part(); size < most; size += mib {
		if err := part.Resize(size + mib); err != nil {
			return size, err
		}
	}
	return size, nil
}

func reply(b *Budget) *Claim {
	c := b.Open()
	c.Accept()
	return c
}

func TestTheLargeAndTheNewAreRefusedFirst(t *testing.T) {
	b := New(1600 * mib)
	if used := fill(t, b, 100*mib); used != 1200*mib {
		t.Errorf("large requests took %d MiB", used/mib)
	}
	size, err := grow(reply(b), 1600*mib)
	if wantKind(t, err, chat.ErrOverloaded); size != 100*mib {
		t.Errorf("a large reply took %d MiB beside them", size/mib)
	}
	if used := fill(t, b, mib); used != 1400*mib {
		t.Errorf("small requests filled it to %d MiB", used/mib)
	}
	for range 20 {
		if _, err := grow(reply(b), 10*mib); err != nil {
			t.Fatal(err)
		}
	}
	_, err = grow(reply(b), mib)
	wantKind(t, err, chat.ErrOverloaded)
}

func TestALargePromptDoesNotMakeItsReplyLarge(t *testing.T) {
	b := New(1600 * mib)
	c := b.Open()
	if _, err := grow(c, 200*mib); err != nil {
		t.Fatal(err)
	}
	c.Accept()
	fill(t, b, mib)
	if _, err := grow(c, 10*mib); err != nil {
		t.Error(err)
	}
}

func TestWhatCouldNeverFitIsTooLarge(t *testing.T) {
	b := New(1600 * mib)
	c := b.Open()
	wantKind(t, c.Foresee(1001*mib), chat.ErrTooLarge)
	size, err := grow(c, 1600*mib)
	wantKind(t, err, chat.ErrTooLarge)
	if got := b.Stats(); size != 1000*mib || got != (Stats{Size: 1600 * mib, Used: size, TooLarge: 1}) {
		t.Errorf("%d bytes, %+v", size, got)
	}
}

func TestAClosedClaimHoldsNothing(t *testing.T) {
	b := New(1600 * mib)
	c := b.Open()
	var choices sync.WaitGroup
	for range 8 {
		choices.Go(func() { _, _ = grow(c, 200*mib) })
	}
	choices.Wait()
	late := c.Part()
	late.Set(5000 * mib)
	c.Close()
	if late.Set(0); b.Stats().Used != 0 {
		t.Errorf("%+v", b.Stats())
	}
}

func TestFindLimit(t *testing.T) {
	const (
		none    = math.MaxInt64
		v2      = "30 25 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
		v1      = "31 25 0:27 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n32 25 0:28 /docker/a /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
		v1Limit = "memory/memory.limit_in_bytes"
	)
	for name, c := range map[string]struct {
		groups, mounts string
		files          map[string]string
		runtime        int64
		shared         bool
		want           Limit
	}{
		"not Linux":        {"", "", nil, none, false, Limit{1024 * mib, "default"}},
		"v2":               {"0::/\n", v2, map[string]string{"memory.max": "4294967296\n"}, none, false, Limit{4096 * mib, "cgroup"}},
		"v2, unlimited":    {"0::/\n", v2, map[string]string{"memory.max": "max\n"}, none, false, Limit{1024 * mib, "default"}},
		"v2, the parent's": {"0::/pod/app\n", v2, map[string]string{"pod/app/memory.max": "max", "pod/memory.max": "536870912", "other/memory.max": "1"}, none, false, Limit{512 * mib, "cgroup"}},
		"v1":               {"3:cpu:/x\n2:memory:/docker/a\n0::/\n", v1, map[string]string{v1Limit: "536870912\n"}, none, false, Limit{512 * mib, "cgroup"}},
		"v1, unlimited":    {"2:memory:/docker/a\n", v1, map[string]string{v1Limit: "9223372036854771712\n"}, none, false, Limit{1024 * mib, "default"}},
		"v1, another's":    {"2:memory:/docker/ab\n", v1, map[string]string{v1Limit: "536870912\n"}, none, false, Limit{1024 * mib, "default"}},
		"GOMEMLIMIT":       {"", "", nil, 2048 * mib, false, Limit{2048 * mib, "GOMEMLIMIT"}},
		"a lower runtime":  {"0::/\n", v2, map[string]string{"memory.max": "4294967296"}, 300 * mib, false, Limit{300 * mib, "GOMEMLIMIT"}},
		"a higher runtime": {"0::/\n", v2, map[string]string{"memory.max": "536870912"}, 2048 * mib, false, Limit{512 * mib, "cgroup"}},
		"with the engine":  {"0::/\n", v2, map[string]string{"memory.max": "4294967296"}, none, true, Limit{1024 * mib, "default"}},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}, "proc/self/mountinfo": {Data: []byte(c.mounts)}}
		for file, text := range c.files {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := FindLimit(root, c.runtime, c.shared); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

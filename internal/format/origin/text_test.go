package origin

import (
	"reflect"
	"testing"
)

func sample() Text {
	var b Builder
	b.Trusted("<a>")
	b.Untrusted("b")
	b.Trusted("")
	b.Append(Text{"cd</a>", []Span{{0, 2}}})
	b.Untrusted("")
	return b.Text()
}

func TestBuilderJoinsTouchingSpansAndKeepsNoEmptyOne(t *testing.T) {
	if got, want := sample(), (Text{"<a>bcd</a>", []Span{{3, 6}}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPrefixCutsSpans(t *testing.T) {
	for n, want := range map[int]Text{3: {"<a>", nil}, 4: {"<a>b", []Span{{3, 4}}}, 7: {"<a>bcd<", []Span{{3, 6}}}} {
		if got := sample().Prefix(n); !reflect.DeepEqual(got, want) {
			t.Errorf("%d: got %v, want %v", n, got, want)
		}
	}
}

func TestHasTrustedSuffix(t *testing.T) {
	for suffix, want := range map[string]bool{"</a>": true, "d</a>": false, "<a>": false} {
		if sample().HasTrustedSuffix(suffix) != want {
			t.Errorf("%q: want %t", suffix, want)
		}
	}
}

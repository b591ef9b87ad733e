package bundle

import (
	"context"
	"unicode/utf8"

	"gasket/chat"
	"gasket/internal/format/origin"
)

// Size is about how large a prompt is once it is encoded.
type Size struct {
	// Tokens may be off by one or two for each window, since text is cut at any character.
	Tokens int
	// LongestStretch is the most bytes in a row that are not ASCII, which a normalizer takes at once.
	LongestStretch int
}

const windowBytes = 64 << 10

// Measure encodes a long prompt a window at a time, in constant memory. It stops once there are more than most tokens.
func (m *Model) Measure(ctx context.Context, text origin.Text, most int) (size Size, err error) {
	var ids []int32
	stretch := 0
	for rest := text.String; rest != "" && size.Tokens <= most && ctx.Err() == nil; {
		end := min(windowBytes, len(rest))
		for limit := min(end+utf8.UTFMax, len(rest)); end < limit && !utf8.RuneStart(rest[end]); {
			end++
		}
		for _, c := range []byte(rest[:end]) {
			if stretch++; c < utf8.RuneSelf {
				stretch = 0
			}
			size.LongestStretch = max(size.LongestStretch, stretch)
		}
		start := len(text.String) - len(rest)
		window := origin.Text{String: rest[:end]}
		for len(text.Untrusted) > 0 && text.Untrusted[0].Start < start+end {
			span := text.Untrusted[0]
			window.Untrusted = append(window.Untrusted, origin.Span{Start: max(span.Start-start, 0), End: min(span.End-start, end)})
			if span.End > start+end {
				break
			}
			text.Untrusted = text.Untrusted[1:]
		}
		if ids, err = m.Tokenizer.TryEncode(ids[:0], window); err != nil {
			return size, chat.BadRequest("messages", "%v", err)
		}
		size.Tokens, rest = size.Tokens+len(ids), rest[end:]
	}
	return size, ctx.Err()
}

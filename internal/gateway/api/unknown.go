package api

import "strings"

// UnknownPart reads a part or an item of a type that gasket does not know. Clients add such types every few weeks, and
// a refusal would end their conversation for good. So the model gets its text, or its JSON if it has more than text.
// One with nothing to read is named in the reply.
func (d *Decoder) UnknownPart(kind string, content *Content) {
	if text := d.Tag("text"); text != "" && !d.Has(isBesideText) {
		content.AddText(text)
	} else if data, hasText := d.Readable(); hasText {
		content.AddText(data)
	} else {
		d.LeaveOut(kind)
	}
}

func isBesideText(member string) bool {
	return member != "text" && member != "type" && member != "cache_control"
}

// IsOpaque reports whether a member means something only to the server that wrote it.
func IsOpaque(member string) bool {
	return strings.HasPrefix(member, "encrypted_") || member == "signature" || member == "fingerprint" || member == "cache_control"
}

// Readable reads any value as JSON without its opaque members, and reports whether it holds more text than its labels.
func (d *Decoder) Readable() (data string, hasText bool) {
	var b Buffer
	hasText = d.readable(&b)
	return string(b.Bytes), hasText
}

func (d *Decoder) readable(b *Buffer) (hasText bool) {
	switch d.Peek() {
	case '"':
		text := d.String()
		if isBinary(text) {
			d.Failf("holds encoded data, in a type of part or item that gasket does not know")
		}
		b.String(text)
		return text != ""
	case '{':
		b.Raw("{")
		for name := range d.Object() {
			if member := string(name); !IsOpaque(member) {
				isLabel := member == "type" || member == "id" || member == "status"
				hasText = d.readable(b.Comma().String(member).Raw(":")) && !isLabel || hasText
			}
		}
		b.Raw("}")
	case '[':
		b.Raw("[")
		for range d.Array() {
			hasText = d.readable(b.Comma()) || hasText
		}
		b.Raw("]")
	default:
		b.JSON(d.Raw())
	}
	return hasText
}

// minBinaryBytes is beyond any word, hash or path, and below any picture.
const minBinaryBytes = 1024

// isBinary reports whether text is base64, which would fill the context with noise.
func isBinary(text string) bool {
	if len(text) < minBinaryBytes {
		return false
	}
	if _, data, ok := strings.Cut(text, ";base64,"); ok && strings.HasPrefix(text, "data:") {
		text = data
	}
	return strings.TrimLeft(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=") == ""
}

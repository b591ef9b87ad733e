package api

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strings"
	"unicode/utf8"
)

// A sealed value carries reasoning through a client that keeps only an opaque field. It ends up in saved
// conversations, so version 1 must open for ever: the prefix, then unpadded base64url of the text and its
// big-endian CRC-32 (IEEE). It is neither secret nor signed, and so needs no key that replicas would have to share.
const (
	sealPrefix = "gasket.v1."
	// maxSealed is several times the longest reasoning that any model's context holds.
	maxSealed = 16 << 20
)

// Sealed appends reasoning as the JSON string of an encrypted_content or signature field.
func (b *Buffer) Sealed(reasoning []byte) *Buffer {
	if len(reasoning) > maxSealed {
		reasoning = nil
	}
	// The capacity is cut so that the checksum never lands in the caller's array.
	payload := binary.BigEndian.AppendUint32(reasoning[:len(reasoning):len(reasoning)], crc32.ChecksumIEEE(reasoning))
	b.Raw(`"` + sealPrefix)
	b.Bytes = base64.RawURLEncoding.AppendEncode(b.Bytes, payload)
	return b.Raw(`"`)
}

// Unseal returns the reasoning in a sealed value, or "" if gasket did not write it or it has been damaged.
func Unseal(value string) string {
	encoded, ours := strings.CutPrefix(value, sealPrefix)
	if !ours || base64.RawURLEncoding.DecodedLen(len(encoded)) > maxSealed+crc32.Size {
		return ""
	}
	payload, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || len(payload) < crc32.Size {
		return ""
	}
	text, sum := payload[:len(payload)-crc32.Size], payload[len(payload)-crc32.Size:]
	if crc32.ChecksumIEEE(text) != binary.BigEndian.Uint32(sum) || !utf8.Valid(text) {
		return ""
	}
	return string(text)
}

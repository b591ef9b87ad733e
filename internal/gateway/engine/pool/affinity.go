package pool

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
)

// Affinity is the same for every request of a conversation, in every gasket: it hashes what precedes the first reply.
func Affinity(req *chat.Request) uint64 {
	var digest xxhash.Digest
	digest.Reset()
	for i := range req.Messages {
		if req.Messages[i].Role == chat.Assistant {
			break
		}
		_, _ = digest.WriteString(req.Messages[i].Content) // a hash's writes cannot fail
	}
	return digest.Sum64()
}

// Fingerprint hashes all of a request, with the ids of its prompt if they stand for its messages.
func Fingerprint(req *chat.Request, prompt []int32) uint64 {
	digest, same := xxhash.New(), *req
	same.Streamed = false
	// A hash's writes cannot fail, and what cannot be encoded only makes the fingerprint coarser.
	_ = binary.Write(digest, binary.LittleEndian, prompt)
	_ = json.MarshalWrite(digest, &same, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return digest.Sum64()
}

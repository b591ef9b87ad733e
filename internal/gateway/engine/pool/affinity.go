package pool

import (
	"github.com/cespare/xxhash/v2"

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

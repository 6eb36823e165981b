package headroomgrpc

import (
	"hash/maphash"
	"sync/atomic"
)

// replyCache keeps recent replies, because encoding a status's details costs
// more than the rest of a refusal. A reply evicts any that shares its place.
type replyCache struct {
	seed    maphash.Seed
	replies [256]atomic.Pointer[refusalReply]
}

func (c *replyCache) get(key replyKey) *refusalReply {
	place := &c.replies[maphash.Comparable(c.seed, key)%uint64(len(c.replies))]
	reply := place.Load()
	if reply == nil || reply.key != key {
		reply = newReply(key)
		place.Store(reply)
	}
	return reply
}

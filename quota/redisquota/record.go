package redisquota

import (
	"crypto/sha256"
	"encoding/hex"
	"math"
	"sync"
)

// maxRecords bounds what an instance remembers of keys. The counts are in Redis, so forgetting costs little.
const maxRecords = 100_000

// record is what this instance knows of one key.
type record struct {
	// mu is the lock of the table's shard. It also guards a record that was evicted.
	mu     *sync.Mutex
	key    string
	usedAt int64
	// asked is the demand that Redis has not been told of.
	asked int64
	share share
	lease lease
	// tap is what the lease has lent out, if anything.
	tap   *tap
	flood flood
}

// redisKey hashes what the client supplied, so that it can choose neither the key's length nor its slot.
func (c *counter) redisKey(key string) string {
	var buffer [256]byte
	sum := sha256.Sum256(append(append(append(buffer[:0], c.keyStart...), c.identity...), key...))
	return string(append(hex.AppendEncode(append(buffer[:0], c.keyStart...), sum[:16]), '}'))
}

func (c *counter) worth(entry **record, now int64) float64 {
	r := *entry
	freshness := max(1-float64(now-r.usedAt)/float64(c.recordLife), 0)
	if r.share.refused {
		return freshness * math.MaxUint32
	}
	return freshness * (1 + r.share.demand)
}

// lock returns the locked record of a key.
func (c *counter) lock(key string, now int64) *record {
	shard, hash := c.records.Lock(key)
	entry := shard.Find(hash)
	if entry == nil {
		entry = shard.Add(hash, now)
		*entry = &record{mu: &shard.Mutex, key: c.redisKey(key)}
	}
	(*entry).usedAt = now
	return *entry
}

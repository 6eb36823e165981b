package adaptive

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/headroom/headroom/admit"
)

const (
	trackedTenants = 32
	shownTenants   = 10
	// tenantMemory is how many timed requests it takes for the counts to halve.
	tenantMemory = 4096
)

// tenantTable finds the heaviest tenants in fixed memory, by the Misra-Gries
// method: a stranger at a full table takes one from everyone instead of a place.
// It is only for show; the queue does the sharing.
type tenantTable struct {
	seed    maphash.Seed
	entries []tenantEntry
	total   float64
	seen    int
}

type tenantEntry struct {
	key                      uint64
	claim, requests, refused float64
	// name is a copy, because the caller's string may be part of a large buffer.
	name       [maxNameBytes]byte
	nameLength int
}

func (t *tenantTable) key(tenant string) uint64 {
	if tenant == "" {
		return 0
	}
	return maphash.String(t.seed, tenant)
}

func (t *tenantTable) find(key uint64) *tenantEntry {
	for i := range t.entries {
		if t.entries[i].key == key {
			return &t.entries[i]
		}
	}
	return nil
}

// count notes n requests of a tenant and returns its key.
func (t *tenantTable) count(tenant string, n int) uint64 {
	if tenant == "" {
		return 0
	}
	key, requests := t.key(tenant), float64(n)
	if t.seen++; t.seen%tenantMemory == 0 {
		t.total /= 2
		for i := range t.entries {
			e := &t.entries[i]
			e.claim, e.requests, e.refused = e.claim/2, e.requests/2, e.refused/2
		}
	}
	t.total += requests
	if e := t.find(key); e != nil {
		e.claim += requests
		e.requests += requests
	} else if len(t.entries) < trackedTenants {
		t.entries = append(t.entries, tenantEntry{key: key, claim: requests, requests: requests})
		e := &t.entries[len(t.entries)-1]
		e.nameLength = copy(e.name[:], tenant)
	} else {
		for i := range t.entries {
			t.entries[i].claim -= requests
		}
		t.entries = slices.DeleteFunc(t.entries, func(e tenantEntry) bool { return e.claim <= 0 })
	}
	return key
}

func (t *tenantTable) refused(key uint64) {
	if e := t.find(key); e != nil {
		e.refused++
	}
}

func (t *tenantTable) heaviest() []admit.TenantState {
	entries := slices.SortedFunc(slices.Values(t.entries), func(a, b tenantEntry) int {
		return cmp.Or(cmp.Compare(b.requests, a.requests), bytes.Compare(a.name[:], b.name[:]))
	})
	var states []admit.TenantState
	for _, e := range entries {
		name, share := cleanName(string(e.name[:e.nameLength])), e.requests/t.total
		known := slices.ContainsFunc(states, func(s admit.TenantState) bool { return s.Name == name })
		if len(states) < shownTenants && share >= 0.01 && !known {
			states = append(states, admit.TenantState{Name: name, Share: share, RefusedShare: min(e.refused/e.requests, 1)})
		}
	}
	return states
}

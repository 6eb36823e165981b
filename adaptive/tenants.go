package adaptive

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"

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
	name                     string
	claim, requests, refused float64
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
		if len(tenant) > maxNameBytes {
			tenant = strings.Clone(tenant[:maxNameBytes])
		}
		t.entries = append(t.entries, tenantEntry{key: key, name: tenant, claim: requests, requests: requests})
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
		return cmp.Or(cmp.Compare(b.requests, a.requests), cmp.Compare(a.name, b.name))
	})
	var states []admit.TenantState
	for _, e := range entries {
		name, share := cleanName(e.name), e.requests/t.total
		known := slices.ContainsFunc(states, func(s admit.TenantState) bool { return s.Name == name })
		if len(states) < shownTenants && share >= 0.01 && !known {
			states = append(states, admit.TenantState{Name: name, Share: share, RefusedShare: min(e.refused/e.requests, 1)})
		}
	}
	return states
}

package metrics

import "github.com/headroom/headroom/admit"

// Tenants' names come from requests, so only those that matter become labels:
// a crowd of one-off tenants makes no series.
const (
	maxTenants     = 10
	minTenantShare = 0.01
)

func tenantMetrics() []Metric {
	return []Metric{
		{
			Name: "headroom.tenant.share", Unit: ratio, Labels: []string{"tenant"},
			Help: "A heavy tenant's part of the recent requests that named a tenant.",
			read: each(heavyTenants, func(t *admit.TenantState, b *Batch) { b.add(t.Share, t.Name) }),
		},
		{
			Name: "headroom.tenant.refused", Unit: ratio, Labels: []string{"tenant"},
			Help: "The part of a heavy tenant's recent requests that the gate refused.",
			read: each(heavyTenants, func(t *admit.TenantState, b *Batch) { b.add(t.RefusedShare, t.Name) }),
		},
	}
}

func heavyTenants(s *admit.Snapshot) []admit.TenantState {
	heavy := 0
	for heavy < min(len(s.Tenants), maxTenants) && s.Tenants[heavy].Share >= minTenantShare {
		heavy++
	}
	return s.Tenants[:heavy]
}

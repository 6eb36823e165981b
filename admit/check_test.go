package admit_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/headroom/headroom/admit"
)

type holder struct {
	name  string
	calls *[]string
}

func (h holder) Refund(token, units int64) {
	*h.calls = append(*h.calls, fmt.Sprintf("%s refund %d of %d", h.name, token, units))
}

func (h holder) Release(token int64, outcome admit.Outcome) {
	*h.calls = append(*h.calls, fmt.Sprintf("%s release %d %v", h.name, token, outcome))
}

func TestEachHoldIsSettledOnce(t *testing.T) {
	var calls []string
	a, b := holder{"a", &calls}, holder{"b", &calls}
	for name, c := range map[string]struct {
		settle func(*admit.Admission)
		want   []string
	}{
		"refunded, latest first": {(*admit.Admission).Refund, []string{"b refund 2 of 20", "a refund 1 of 10"}},
		"released":               {func(*admit.Admission) {}, []string{"a release 1 failed", "b release 2 failed"}},
		"one released early": {
			func(admission *admit.Admission) { admission.ReleaseHolder(b, admit.OutcomeSuccess) },
			[]string{"b release 2 success", "a release 1 failed"},
		},
	} {
		calls = nil
		var admission admit.Admission
		admission.Hold(a, 1, 10)
		admission.Hold(b, 2, 20)
		c.settle(&admission)
		admission.Release(admit.OutcomeFailed)
		admission.Refund()
		if !slices.Equal(calls, c.want) {
			t.Errorf("%s: got %q, want %q", name, calls, c.want)
		}
	}
}

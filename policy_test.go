package headroom_test

import (
	"testing"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/internal/guardtest"
)

func TestAPolicyWithNoLawFailsAtOnceAndNotUnderOverload(t *testing.T) {
	policy := headroom.Policy{Gate: adaptive.Settings{Algorithm: func() adaptive.Algorithm { return nil }}}
	expectProblem(t, guardtest.New(t).SetPolicy(policy), "Algorithm returns nil", "bbr.New")
}

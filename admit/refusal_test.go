package admit_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/headroom/headroom/admit"
)

func TestAWrappedRefusalMatchesByReasonAndRule(t *testing.T) {
	refusal := &admit.Refusal{Reason: admit.ReasonRateLimit, Rule: "per-ip", RetryAfter: time.Second}
	err := fmt.Errorf("checkout: %w", admit.Mark(refusal, admit.OutcomeIgnored))
	for target, want := range map[error]bool{
		admit.ErrRefused: true,
		&admit.Refusal{Reason: admit.ReasonRateLimit}:                 true,
		&admit.Refusal{Reason: admit.ReasonRateLimit, Rule: "per-ip"}: true,
		&admit.Refusal{Reason: admit.ReasonRateLimit, Rule: "sku"}:    false,
		&admit.Refusal{Reason: admit.ReasonOverload}:                  false,
		context.Canceled: false,
	} {
		if got := errors.Is(err, target); got != want {
			t.Errorf("errors.Is with %v: got %v", target, got)
		}
	}
	if got, _ := errors.AsType[*admit.Refusal](err); got != refusal {
		t.Errorf("errors.AsType: got %v", got)
	}
}

func TestARefusalReadsAsASentence(t *testing.T) {
	for want, refusal := range map[string]*admit.Refusal{
		"headroom: refused: closed":                            {Reason: admit.ReasonClosed},
		"headroom: refused: overload (group-1); retry in 1.5s": {Reason: admit.ReasonOverload, Rule: "group-1", RetryAfter: 1500_000_123},
		"headroom: refused: rate_limit; retry in 1ms":          {Reason: admit.ReasonRateLimit, RetryAfter: time.Microsecond},
	} {
		if got := refusal.Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

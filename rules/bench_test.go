package rules_test

import (
	"fmt"
	"testing"

	"github.com/headroom/headroom/rules"
)

const threeMatching = `limits:
- {name: all, match: /api/, rate: 1000000000/s}
- {name: orders, match: /api/orders/, key: ip, rate: 1000000000/s}
- {name: order, match: "GET /api/orders/{id}", key: "path:id", rate: 1000000000/s}
`

// others returns about count limits that stand beside the three at every level of the path, and never match.
func others(count int) string {
	return repeat(count/5, `- {name: a%[1]d, match: /service%[1]d/, rate: 100/s}
- {name: b%[1]d, match: "GET /api/things%[1]d/{id}", key: ip, rate: 100/s}
- {name: c%[1]d, match: /api/orders/report%[1]d, concurrency: 10}
- {name: d%[1]d, match: /api/orders/, callers: caller%[1]d, rate: 100/s}
- {name: e%[1]d, match: job%[1]d, rate: 100/s}
`)
}

func BenchmarkThreeMatchingRules(b *testing.B) {
	for _, count := range []int{0, 1000, 10_000} {
		b.Run(fmt.Sprint("others=", count), func(b *testing.B) {
			s, request, ctx := serve(b, threeMatching+others(count)), from("192.0.2.1:4000", "/api/orders/1234"), b.Context()
			b.ReportAllocs()
			for b.Loop() {
				permit, err := s.Acquire(ctx, request)
				if permit.Done(nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkReload(b *testing.B) {
	for _, count := range []int{10, 1000, 10_000} {
		b.Run(fmt.Sprint("rules=", count), func(b *testing.B) {
			text := threeMatching + others(count)
			s, i := serve(b, text), 0
			b.ReportAllocs()
			for b.Loop() {
				i++
				s.apply(fmt.Sprintf("%s- {name: changed, rate: %d/s}", text, i))
			}
		})
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("rules=", count), func(b *testing.B) {
			text := []byte(header + threeMatching + others(count/2) + "routes:\n" + repeat(count/2, "- {match: /open%d/, exempt: true}\n"))
			for b.Loop() {
				if _, _, err := rules.Check(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkExpressions(b *testing.B) {
	for _, count := range []int{10, 500} {
		b.Run(fmt.Sprint("rules=", count), func(b *testing.B) {
			s := serve(b, "limits:\n"+repeat(count, "- {name: a%[1]d, match: 'regex:/api/v%[1]d/[a-z]+', rate: 1/s}\n"))
			for request := get("/api/orders/1234"); b.Loop(); {
				s.admits(1, 1, request)
			}
		})
	}
}

// Package adaptive is the gate: it finds the routes that are queueing, gives
// each group of them a cap on requests in flight, and makes the rest wait
// briefly or turns them away. An Algorithm moves the cap; the gate decides when
// there is one, and keeps the baselines that the algorithm reads true.
//
// It engages early and refuses late. Moving a queue from a database into the
// gate costs nothing, so a cap is set on little evidence. Refusing needs more.
//
//  1. Each route learns its baseline, the mean latency with no queue (baseline.go,
//     and mix.go for cache hits and misses).
//  2. A request still running far past it is overdue. A run of those founds a
//     group (detect.go; surge.go and cold.go see special cases sooner). Routes in
//     one queue share one excess over their baselines, and join or leave a group
//     by it (membership.go, regroup.go).
//  3. A probe lowers concurrency. If latency follows, there was a queue. If not,
//     the work only got slower: that is the new baseline, and the cap goes (onset.go).
//  4. Round by round, the algorithm moves the cap (round.go). Requests over it
//     wait, newest first (queue.go, waiting.go), and patiently until demand is shown
//     to exceed capacity (pressure.go). Only then is the group quick to refuse.
//  5. Later probes and rounds check the baselines (probe.go, verdict.go, anchor.go,
//     belief.go) and move them (slower.go, rebase.go), with care for other instances
//     on the bottleneck (grid.go, share.go, trouble.go, demand.go).
//
// Every latency is measured on a cohort, a run of consecutive admissions,
// because the requests that happen to finish first are the fast ones.
//
// Times inside the package are float64 seconds on a monotonic clock, and scale
// with the route's latency. One lock guards everything but the path of a request
// that has no cap and is not timed, which is two atomic additions (sampling.go).
package adaptive

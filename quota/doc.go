// Package quota keeps fixed promises: so many requests in a given time
// (Limiter), so many at once (Bulkhead), and who may call at all (List).
//
// Each works alone, through its own methods, or on a guard, as an admit.Check.
// On a guard every check must pass, and a later refusal refunds the earlier
// ones: if a route allows 1,000/s and each address 50/s, then 60 requests from
// one address leave the route 950.
//
// A Key splits a limit into one count for each address, header value or tenant.
// Only so many keys are tracked. When there are more, those that have used the
// least are forgotten and start afresh; those being refused are kept longest.
//
// A rule never changes. To change one while running, derive its successor with
// With, which carries the counts over. Nothing here starts a goroutine.
package quota

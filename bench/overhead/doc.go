// Package overhead measures what Headroom costs a request, beside its peers:
//
//	go test ./overhead -bench . -cpu 1,2
package overhead

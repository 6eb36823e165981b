// Package quota measures local rate limits beside their peers:
//
//	go test ./quota -bench . -cpu 1,2
package quota

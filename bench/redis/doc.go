// Package redis measures shared limits on a real redis-server, which it starts:
//
//	go test ./redis -bench Decisions   # 64 callers, beside go-redis/redis_rate
//	go test ./redis -bench NewKeys     # likewise with ever new keys, also on a cluster
//	go test ./redis -bench LoneCaller  # one caller, likewise
//	go test ./redis -bench Instances   # 1 to 200 instances on one node
//	go test ./redis -bench Leases      # how much of a leased quota is used
//	go test ./redis -bench Outage      # Redis killed, frozen, flushed and failed over
package redis

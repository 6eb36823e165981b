package redistest

import (
	"fmt"
	"strings"
	"testing"
)

// Cluster is three masters that share the slots.
type Cluster struct {
	URL   string
	Nodes []*Server
}

// StartCluster returns a cluster that is ready for use.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	const nodes, slots = 3, 16384
	c := &Cluster{}
	var addresses []string
	var busPort int
	for i := range nodes {
		node := start(t, func() []string {
			busPort = FreePort(t)
			return []string{"cluster-enabled yes", fmt.Sprint("cluster-port ", busPort)}
		})
		node.Do("CLUSTER", "ADDSLOTSRANGE", i*slots/nodes, (i+1)*slots/nodes-1)
		node.Do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		for _, earlier := range c.Nodes {
			earlier.Do("CLUSTER", "MEET", "127.0.0.1", node.Port, busPort)
		}
		c.Nodes, addresses = append(c.Nodes, node), append(addresses, node.Addr)
	}
	for _, node := range c.Nodes {
		Await(t, "the cluster to form", func() bool { return strings.Contains(node.Do("CLUSTER", "INFO"), "cluster_state:ok") })
	}
	c.URL = "redis+cluster://" + strings.Join(addresses, ",")
	return c
}

// Group is a master and a replica, and a sentinel that promotes the replica
// once the master has been silent for half a second.
type Group struct {
	URL                       string
	Master, Replica, Sentinel *Server
}

// StartSentinel returns a group that is ready to fail over. Its servers have a password, which is in the URL.
func StartSentinel(t testing.TB) *Group {
	t.Helper()
	const password = "group-secret"
	common := []string{"requirepass " + password, "masterauth " + password, "repl-diskless-sync-delay 0"}
	g := &Group{Master: Start(t, common...)}
	g.Replica = Start(t, append(common, fmt.Sprint("replicaof 127.0.0.1 ", g.Master.Port))...)
	Await(t, "the replica to catch up", func() bool {
		return strings.Contains(g.Replica.Do("INFO", "replication"), "master_link_status:up")
	})
	g.Sentinel = start(t, func() []string {
		return []string{
			fmt.Sprintf("sentinel monitor main 127.0.0.1 %d 1", g.Master.Port), "sentinel auth-pass main " + password,
			"sentinel down-after-milliseconds main 500", "sentinel failover-timeout main 2000",
		}
	}, "--sentinel")
	Await(t, "the sentinel to see the replica", func() bool {
		return strings.Contains(g.Sentinel.Do("SENTINEL", "REPLICAS", "main"), "master-link-status:ok")
	})
	g.URL = fmt.Sprintf("redis+sentinel://:%s@%s/main", password, g.Sentinel.Addr)
	return g
}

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
	for i := range nodes {
		node := c.add(t, func(node *Server) {
			node.Do("CLUSTER", "ADDSLOTSRANGE", i*slots/nodes, (i+1)*slots/nodes-1)
			node.Do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		})
		addresses = append(addresses, node.Addr)
	}
	for _, node := range c.Nodes {
		Await(t, "the cluster to form", func() bool { return strings.Contains(node.Do("CLUSTER", "INFO"), "cluster_state:ok") })
	}
	c.URL = "redis+cluster://" + strings.Join(addresses, ",")
	return c
}

// add starts a node, and has the others meet it once it is prepared.
func (c *Cluster) add(t testing.TB, prepare func(*Server)) *Server {
	var busPort int
	node := start(t, func() []string {
		busPort = FreePort(t)
		return []string{"cluster-enabled yes", fmt.Sprint("cluster-port ", busPort), "repl-diskless-sync-delay 0"}
	})
	prepare(node)
	for _, earlier := range c.Nodes {
		earlier.Do("CLUSTER", "MEET", "127.0.0.1", node.Port, busPort)
	}
	c.Nodes = append(c.Nodes, node)
	return node
}

// AddReplica gives a node a replica. Its promote makes that the master, whether or not the node still runs.
func (c *Cluster) AddReplica(t testing.TB, of *Server) (promote func()) {
	t.Helper()
	masters, master := c.Nodes, of.Do("CLUSTER", "MYID")
	replica := c.add(t, func(*Server) {})
	Await(t, "the replica to join", func() bool { return replica.Client.ClusterReplicate(t.Context(), master).Err() == nil })
	replica.awaitSync()
	for _, node := range masters {
		Await(t, "the replica to be known", func() bool { return strings.Contains(node.Do("CLUSTER", "NODES"), "slave") })
	}
	return func() { replica.Do("CLUSTER", "FAILOVER", "TAKEOVER") }
}

func (s *Server) awaitSync() {
	s.t.Helper()
	Await(s.t, "the replica to catch up", func() bool { return strings.Contains(s.Do("INFO", "replication"), "master_link_status:up") })
}

const groupPassword = "group-secret"

// Group is a master and a replica, and a sentinel that promotes the replica when told to.
// It is slow to do so by itself, or a busy machine would pass for a dead master.
type Group struct {
	URL                       string
	Master, Replica, Sentinel *Server
}

// StartSentinel returns a group that is ready to fail over. Its servers have a password, which is in the URL.
func StartSentinel(t testing.TB) *Group {
	t.Helper()
	common := []string{"requirepass " + groupPassword, "masterauth " + groupPassword, "repl-diskless-sync-delay 0"}
	g := &Group{Master: Start(t, common...)}
	g.Replica = Start(t, append(common, fmt.Sprint("replicaof 127.0.0.1 ", g.Master.Port))...)
	g.Replica.awaitSync()
	g.Sentinel = g.AddSentinel(t)
	g.URL = fmt.Sprintf("redis+sentinel://:%s@%s/main", groupPassword, g.Sentinel.Addr)
	return g
}

// FailOver has the replica promoted, whether or not the master still runs.
func (g *Group) FailOver() { g.Sentinel.Do("SENTINEL", "FAILOVER", "main") }

// AddSentinel starts one more sentinel, with further lines of configuration. The group's URL does not list it.
func (g *Group) AddSentinel(t testing.TB, configuration ...string) *Server {
	t.Helper()
	sentinel := start(t, func() []string {
		return append([]string{
			fmt.Sprintf("sentinel monitor main 127.0.0.1 %d 1", g.Master.Port), "sentinel auth-pass main " + groupPassword,
			"sentinel down-after-milliseconds main 60000",
		}, configuration...)
	})
	Await(t, "the sentinel to see the replica", func() bool {
		return strings.Contains(sentinel.Do("SENTINEL", "REPLICAS", "main"), "master-link-status:ok")
	})
	return sentinel
}

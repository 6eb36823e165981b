//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/headroom/headroom/internal/guardtest"
	"github.com/headroom/headroom/internal/redistest"
)

func TestFleetOfProxiesThroughAnOutage(t *testing.T) {
	t.Parallel()
	// The user has just the rights that the manual lists.
	const user = "user shop on >hunter2 ~shop:* &shop:* +@connection +eval +evalsha +time +mget +set +llen +lindex +rpush +ltrim +lrem +pexpire" +
		" +getrange +watch +unwatch +multi +exec +publish +subscribe"
	const rules = "version: 1\nlimits: [{name: partner, key: [ip, 'query:app'], rate: 20/h, algorithm: sliding_log, shared: true}]"
	server, upstream := redistest.Start(t, user), obedientUpstream(t)
	redis := []string{"--redis=redis://shop:hunter2@" + server.Addr, "--redis-prefix=shop"}
	start := func() *proxyProcess {
		return startProxy(t, upstream, append(redis, "--rules=redis", "--redis-timeout=10s", "--admin=127.0.0.1:0")...)
	}
	expectPassed := func(app string, sent, want int, proxies ...*proxyProcess) {
		t.Helper()
		passed := 0
		for i := range sent {
			if status, _ := getFrom(t, proxies[i%len(proxies)].address+"/?app="+app); status == 200 {
				passed++
			}
		}
		if passed != want {
			t.Errorf("%d requests of %s passed, want %d", passed, app, want)
		}
	}
	awaitShown := func(path, want string, proxies ...*proxyProcess) {
		t.Helper()
		for _, p := range proxies {
			guardtest.Await(t, want, func() bool {
				_, page := getFrom(t, p.admin+path)
				if strings.Contains(page, "hunter2") {
					t.Fatalf("%s shows the password", path)
				}
				return strings.Contains(page, want)
			})
		}
	}
	down := `headroom_store_down{guard="default",store="` + server.URL + `"} `

	a, b := start(), start()
	expectRun(t, 0, "published", append([]string{"publish", tempFile(t, rules)}, redis...)...)
	awaitShown("/metrics", `rule="partner"`, a, b)
	expectPassed("acme", 10, 10, a, b)
	// The text of a request's key is part of the stored format.
	if found := server.Do("EXISTS", "shop:v1:rules:default", "shop:v1:limit:partner:{bda6c51aef3cdeb4533831cda04a3714}"); found != "2" {
		t.Errorf("the keys are %s", server.Do("KEYS", "*"))
	}
	if denied := server.Do("ACL", "LOG"); denied != "[]" {
		t.Errorf("the user was denied %s", denied)
	}

	server.Kill()
	for _, p := range []*proxyProcess{a, b} {
		for range 20 {
			getFrom(t, p.address+"/?app=acme")
		}
	}
	expectPassed("acme", 2, 0, a, b)
	late := start()
	guardtest.Await(t, "the log has the outage", func() bool { return strings.Contains(late.said(), server.URL+" is down") })
	if strings.Contains(late.said(), "hunter2") {
		t.Errorf("the log is\n%s", late.said())
	}
	awaitShown("/metrics", down+"1", a, b, late)
	awaitShown("/?state", "has been down for", a)

	server.Restart()
	expectRun(t, 0, "published", append([]string{"publish", tempFile(t, rules)}, redis...)...)
	awaitShown("/metrics", down+"0", a, b, late)
	awaitShown("/metrics", `rule="partner"`, late)
	awaitShown("/?state", "is back after", a)
	expectPassed("other", 60, 20, a, b, late)
}

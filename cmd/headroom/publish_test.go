package main

import (
	"testing"

	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/rules"
)

func TestPublishAndFetch(t *testing.T) {
	const first, second, third = "version: 1\n", "version: 1\nroutes: []\n", "version: 1\nlimits: []\n"
	server := redistest.Start(t)
	redis, base := "--redis="+server.URL, "--base="+rules.Version([]byte(first))
	published := func(want string) {
		t.Helper()
		if got := expectRun(t, 0, rules.Version([]byte(want)), "fetch", redis); got != want {
			t.Errorf("fetched %q, want %q", got, want)
		}
	}
	expectRun(t, 1, "nothing is published", "fetch", redis)
	expectRun(t, 0, "published version", "publish", tempFile(t, first), redis)
	expectRun(t, 0, "published version", "publish", tempFile(t, first), redis)
	expectRun(t, 1, "would overwrite", "publish", tempFile(t, second), redis)
	expectRun(t, 1, "unknown key", "publish", tempFile(t, "version: 1\nx: 1"), redis, "--force")
	expectRun(t, 0, "published version", "publish", tempFile(t, third), redis, "--name=another")
	published(first)
	expectRun(t, 0, "published version", "publish", tempFile(t, second), redis, base)
	expectRun(t, 1, "would overwrite", "publish", tempFile(t, third), redis, base)
	published(second)
	expectRun(t, 0, "published version", "publish", tempFile(t, third), redis, "--force")
	published(third)
	if stored := server.Do("GET", "headroom:v1:rules:default"); stored != third {
		t.Errorf("the documented key holds %q", stored)
	}
	expectRun(t, 1, "nothing is published", "fetch", redis, "--redis-prefix=another")
	server.Kill()
	expectRun(t, 1, server.URL+": dial tcp", "publish", tempFile(t, first), "--redis=redis://:hunter2@"+server.Addr)
}

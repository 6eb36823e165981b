//go:build unix

package main

import (
	"fmt"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/headroom/headroom/internal/redistest"
)

// listOf repeats a format whose arguments are a name and a number. The names are in no order, as people's are.
func listOf(count int, format, separator string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Append(nil, i))), i)
	}
	return strings.Join(items, separator)
}

// manyRules is half limits and half breakers.
func manyRules(count int) string {
	return "version: 1\nlimits:\n" + listOf(count/2, "- {name: l%s, match: 'GET /things%d/{id}', key: ip, rate: 100/s}", "\n") +
		"\nbreakers:\n" + listOf(count/2, "- {name: b%s, match: /things%d/}", "\n")
}

// BenchmarkCommands times whole processes, and the admin port of a running proxy.
func BenchmarkCommands(b *testing.B) {
	command := func(args ...string) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				if output, err := asProcess(b, args...).CombinedOutput(); err != nil {
					b.Fatalf("%v: %.500s", err, output)
				}
			}
		}
	}
	b.Run("version", command("--version"))
	b.Run("schema", command("schema"))
	upstream, redis := obedientUpstream(b), "--redis="+redistest.Start(b).URL
	for _, count := range []int{10, 1000, 10_000} {
		run := func(name string, timed func(*testing.B)) { b.Run(fmt.Sprint(name, "/rules=", count), timed) }
		rules := tempFile(b, manyRules(count))
		run("check", command("check", rules))
		run("import-sentinel", command("import-sentinel", tempFile(b, "["+listOf(count, `{"resource": "GET:/%s/things%d/:id", "count": 20}`, ",\n")+"]")))
		run("publish", command("publish", rules, redis, "--force"))
		run("fetch", command("fetch", redis))
		run("start", func(b *testing.B) {
			for b.Loop() {
				p := startProxy(b, upstream, "--rules", rules, "--admin", "127.0.0.1:0")
				getFrom(b, p.address)
				p.Process.Kill()
			}
		})
		for name, path := range map[string]string{"scrape": "/metrics", "console": "/?state"} {
			run(name, func(b *testing.B) {
				for p := startProxy(b, upstream, "--rules", rules, "--admin", "127.0.0.1:0"); b.Loop(); {
					getFrom(b, p.admin+path)
				}
			})
		}
	}
}

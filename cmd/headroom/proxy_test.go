//go:build unix

package main

import (
	"bufio"
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/headroom/headroom/internal/guardtest"
	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/quota/redisquota"
	"github.com/headroom/headroom/rules/redisrules"
)

const argsVariable = "HEADROOM_TEST_ARGS"

// asProcess returns a command line as a process of its own: this test program, run again.
func asProcess(t testing.TB, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), os.Args[0])
	command.Env = append(os.Environ(), argsVariable+"="+strings.Join(args, "\n"))
	return command
}

type proxyProcess struct {
	*exec.Cmd
	address, admin string

	mu  sync.Mutex
	log strings.Builder
}

// said returns the log so far. It holds all up to the proxy's address, but for events, which a goroutine of their own writes.
func (p *proxyProcess) said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func startProxy(t testing.TB, upstream string, args ...string) *proxyProcess {
	p := &proxyProcess{Cmd: asProcess(t, append([]string{"proxy", "--listen", "127.0.0.1:0", "--upstream", upstream}, args...)...)}
	log, _ := p.StderrPipe()
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Wait() })
	lines := bufio.NewScanner(log)
	keepLine := func() bool {
		if !lines.Scan() {
			return false
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.log.WriteString(lines.Text() + "\n")
		return true
	}
	for p.address == "" {
		if !keepLine() {
			t.Fatalf("the proxy ended:\n%s", p.said())
		}
		if found := regexp.MustCompile(`(listen|admin)=(\S+)`).FindStringSubmatch(lines.Text()); found != nil {
			*map[string]*string{"listen": &p.address, "admin": &p.admin}[found[1]] = found[2]
		}
	}
	go func() {
		for keepLine() {
		}
	}()
	return p
}

func TestMain(m *testing.M) {
	if args := os.Getenv(argsVariable); args != "" {
		os.Args = append(os.Args[:1], strings.Split(args, "\n")...)
		main()
	}
	m.Run()
}

func getFrom(t testing.TB, addressAndPath string) (int, string) {
	response, err := http.Get("http://" + addressAndPath)
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func TestProxyDrainsOnSIGTERM(t *testing.T) {
	arrived, finish := make(chan bool), make(chan bool)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived <- true
		<-finish
		io.WriteString(w, "finished")
	}))
	defer upstream.Close()
	p, replied := startProxy(t, upstream.URL), make(chan string)
	go func() {
		_, body := getFrom(t, p.address)
		replied <- body
	}()
	<-arrived
	p.Process.Signal(syscall.SIGTERM)
	guardtest.Await(t, "new connections are refused", func() bool {
		conn, err := net.Dial("tcp", p.address)
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
	close(finish)
	if body, err := <-replied, p.Wait(); body != "finished" || err != nil {
		t.Errorf("the request got %q and the proxy ended with %v", body, err)
	}
}

// obedientUpstream answers with the status in the query, or 200.
func obedientUpstream(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(r.URL.RawQuery); err == nil {
			w.WriteHeader(status)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestOneClientsErrorsCutNobodyOff(t *testing.T) {
	p := startProxy(t, obedientUpstream(t))
	for _, drawn := range []int{500, 429, 503} {
		for i := range 100 {
			want := drawn
			if i%10 == 9 {
				want = 200
			}
			if status, body := getFrom(t, p.address+"/a?"+strconv.Itoa(want)); status != want || body != "" {
				t.Fatalf("request %d got %d %s, want the upstream's %d", i, status, body, want)
			}
		}
	}
}

func TestRulesGiveTheUpstreamABreakerOrAThrottle(t *testing.T) {
	for _, c := range []struct{ setting, target, refusal string }{
		{"breaker: true", "/?500", "breaker_open"}, {"breakers: [error_count: 3]", "/?500", "breaker_open"}, {"throttle: true", "/?429", "throttled"},
	} {
		p := startProxy(t, obedientUpstream(t), "--rules", tempFile(t, "version: 1\noutgoing: [{dependency: '*', "+c.setting+"}]"))
		guardtest.Await(t, c.setting+" refuses", func() bool {
			_, body := getFrom(t, p.address+c.target)
			return strings.Contains(body, c.refusal)
		})
	}
}

func TestTwoProxiesShareOneQuota(t *testing.T) {
	rules := tempFile(t, "version: 1\nlimits:\n  - {name: all, rate: 20/h, shared: true}\n")
	upstream, redis := obedientUpstream(t), redistest.Start(t)
	proxies := []*proxyProcess{
		startProxy(t, upstream, "--rules", rules, "--redis", redis.URL, "--redis-timeout", "10s"),
		startProxy(t, upstream, "--rules", rules, "--redis", redis.URL, "--redis-timeout", "10s"),
	}
	counts := map[int]int{}
	for i := range 60 {
		status, _ := getFrom(t, proxies[min(i%4, 1)].address)
		counts[status]++
	}
	if counts[200] != 20 || counts[429] != 40 {
		t.Errorf("statuses are %v", counts)
	}
}

func TestProxyFollowsRulesInRedis(t *testing.T) {
	redis := redistest.Start(t)
	p := startProxy(t, obedientUpstream(t), "--rules", "redis:shop", "--redis", redis.URL)
	store, err := redisquota.Open(redis.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if err := redisrules.New(store, "shop").Write(t.Context(), []byte("version: 1\nlimits:\n  - {name: all, rate: 1/h}\n"), ""); err != nil {
		t.Fatal(err)
	}
	guardtest.Await(t, "the published limit refuses", func() bool {
		status, _ := getFrom(t, p.address)
		return status == 429
	})
}

func TestProxyReloadsRulesAndShowsThem(t *testing.T) {
	rules := tempFile(t, "version: 1\n")
	p := startProxy(t, obedientUpstream(t), "--rules", rules, "--admin", "127.0.0.1:0")
	getFrom(t, p.address+"/users/7")
	os.WriteFile(rules, []byte("version: 1\nlimits:\n  - {name: all, rate: 1/h}\n"), 0o600)
	guardtest.Await(t, "the new limit refuses", func() bool {
		status, _ := getFrom(t, p.address+"/users/8")
		return status == 429
	})
	if _, metrics := getFrom(t, p.admin+"/metrics"); !strings.Contains(metrics, `result="refused",route="GET /users/{id}"} 1`) {
		t.Errorf("the metrics are\n%s", metrics)
	}
	if status, page := getFrom(t, p.admin); status != 200 || !strings.Contains(page, "<html") {
		t.Errorf("the console is %d %.200s", status, page)
	}
}

func TestProxyListensWithTLS(t *testing.T) {
	lender := httptest.NewUnstartedServer(nil)
	lender.EnableHTTP2 = true
	lender.StartTLS()
	defer lender.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	p := startProxy(t, obedientUpstream(t),
		"--tls-cert", tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))),
		"--tls-key", tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	response, err := lender.Client().Get("https://" + p.address)
	if err != nil || response.StatusCode != 200 || response.ProtoMajor != 2 {
		t.Errorf("got %+v, %v", response, err)
	}
}

func TestConsoleTokenComesFromAFileOrTheEnvironment(t *testing.T) {
	t.Setenv(tokenVariable, "from-env\n")
	for file, want := range map[string]string{"": "from-env", tempFile(t, "\ufefffrom-file\r\n"): "from-file"} {
		if got, err := (&proxyCommand{TokenFile: file}).consoleToken(); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestProxyNamesWhatIsWrong(t *testing.T) {
	upstream := obedientUpstream(t)
	for want, args := range map[string][]string{
		"scheme and a host":    {"--upstream", "localhost:8080"},
		"write it as":          {"--listen", "8000"},
		"already in use":       {"--listen", strings.TrimPrefix(upstream, "http://")},
		"--timeout":            {"--timeout", "0s"},
		"--tls-key":            {"--tls-cert", "cert.pem"},
		"needs --redis":        {"--rules", "redis"},
		"--redis:":             {"--redis", "ftp://127.0.0.1"},
		`did you mean "burst"`: {"--rules", tempFile(t, "version: 1\nlimits:\n  - {name: a, rate: 1/s, brust: 2}\n")},
		"add --admin":          {"--token-file", "token"},
		"one line of ASCII":    {"--admin", "127.0.0.1:0", "--token-file", tempFile(t, "\n")},
	} {
		var log bytes.Buffer
		args = append([]string{"proxy", "--listen", "127.0.0.1:0", "--upstream", upstream}, args...)
		if status := run(t.Context(), args, streams{io.Discard, &log}); status == 0 || !strings.Contains(log.String(), want) {
			t.Errorf("%q: status %d, %s", args, status, &log)
		}
	}
}

func TestProxyWarnsOfRulesThatCannotMatch(t *testing.T) {
	p := startProxy(t, obedientUpstream(t), "--rules", tempFile(t, "version: 1\nlimits: [{name: a, match: api/, rate: 1/s}]"))
	if !strings.Contains(p.said(), "may never match") {
		t.Errorf("the proxy said\n%s", p.said())
	}
}

package redisquota_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/quota/redisquota"
)

func TestBadURLIsExplainedWithoutItsPassword(t *testing.T) {
	for url, want := range map[string]string{
		"":                                           "must look like",
		":hunter2@127.0.0.1:1":                       "must look like",
		"http://:hunter2@127.0.0.1:1":                "must look like",
		"redis+ring://:hunter2@127.0.0.1:1":          "must look like",
		"redis://:hunter2/x@127.0.0.1:1":             "percent-encode",
		"redis://127.0.0.1:1/hunter2@127.0.0.1:1":    "percent-encode",
		"redis://:hunter2#@127.0.0.1:1":              "percent-encode",
		"redis://:hunter2%zz@127.0.0.1:1":            "percent-encode",
		"redis://user:hunter2":                       "check its hosts",
		"redis://:hunter2@127.0.0.1:1,127.0.0.1:2":   "several hosts",
		"redis://:hunter2@127.0.0.1:1/one":           "invalid database number",
		"redis://:hunter2@127.0.0.1:1?colour=red":    "unexpected option: colour",
		"redis+sentinel://:hunter2@127.0.0.1:1":      "names no master",
		"redis+cluster://:hunter2@127.0.0.1:1/2":     "only database 0",
		"redis://:hunter2@127.0.0.1:1?db=hunter2":    "invalid database number",
		"redis+cluster://:hunter2@127.0.0.1:1,":      "check its hosts",
		"redis+sentinel://:hunter2@127.0.0.1:1/a/-1": "invalid database number",
	} {
		if _, err := redisquota.Open(url); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "requirepass hunter2/@", "user shop on >hunter2 ~headroom:* +@all")
	for _, url := range []string{"redis://:hunter2%2F%40@" + server.Addr + "/3", " REDIS://shop:hunter2@" + server.Addr + "/\n"} {
		if state := redistest.Open(t, url).State(); state.Error != "" || strings.Contains(state.Name, "hunter2") {
			t.Errorf("%s: got %+v", url, state)
		}
	}
	for _, url := range []string{"redis://:hunter2@" + server.Addr, server.URL} {
		if state := redistest.Open(t, url).State(); !strings.Contains(state.Error, "check the user and password") || strings.Contains(fmt.Sprint(state), "hunter2") {
			t.Errorf("%s: got %+v", url, state)
		}
	}
}

func TestPlainURLOfAClusterIsExplained(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "cluster-enabled yes", fmt.Sprint("cluster-port ", redistest.FreePort(t)))
	server.Do("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
	if state := redistest.Open(t, server.URL).State(); !strings.Contains(state.Error, "use a redis+cluster URL") {
		t.Errorf("got %+v", state)
	}
}

func TestSentinelWithItsOwnPassword(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t)
	url := strings.Replace(group.URL, group.Sentinel.Addr, group.AddSentinel(t, "requirepass hunter2").Addr, 1)
	if state := redistest.Open(t, url+"/2?sentinel_password=hunter2").State(); state.Error != "" || strings.Contains(state.Name, "hunter2") {
		t.Errorf("got %+v", state)
	}
	if state := redistest.Open(t, url+"?sentinel_password=hunter3").State(); !strings.Contains(state.Error, "WRONGPASS") || strings.Contains(fmt.Sprint(state), "hunter3") {
		t.Errorf("a wrong password: got %+v", state)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	// httptest has a certificate for 127.0.0.1.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	certificate, file := donor.TLS.Certificates[0], filepath.Join(t.TempDir(), "server.pem")
	os.WriteFile(file, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))})...), 0o600)
	authorities := x509.NewCertPool()
	authorities.AddCert(donor.Certificate())
	secure := func(more ...string) (port int, configuration []string) {
		port = redistest.FreePort(t)
		return port, append(more, fmt.Sprint("tls-port ", port), "tls-cert-file "+file, "tls-key-file "+file, "tls-ca-cert-file "+file, "tls-auth-clients no")
	}

	single, configuration := secure()
	redistest.Start(t, configuration...)
	sentinel, configuration := secure(fmt.Sprintf("sentinel monitor main 127.0.0.1 %d 1", single), "tls-replication yes")
	redistest.Start(t, configuration...)
	cluster, configuration := secure("cluster-enabled yes", "tls-cluster yes", fmt.Sprint("cluster-port ", redistest.FreePort(t)), "cluster-announce-ip 127.0.0.1")
	redistest.Start(t, configuration...).Do("CLUSTER", "ADDSLOTSRANGE", 0, 16383)

	for _, url := range []string{
		fmt.Sprint("rediss://127.0.0.1:", single), fmt.Sprint("rediss+sentinel://127.0.0.1:", sentinel, "/main"), fmt.Sprint("rediss+cluster://127.0.0.1:", cluster),
	} {
		store := redistest.Open(t, url, redisquota.WithTLS(&tls.Config{RootCAs: authorities}))
		redistest.Await(t, url, func() bool { return up(store) })
		if state := redistest.Open(t, url).State(); !strings.Contains(state.Error, "certificate") {
			t.Errorf("%s with an unknown authority: got %+v", url, state)
		}
	}
}

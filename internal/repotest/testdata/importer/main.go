// Importer prints each trace that the packages imported beside it have left.
package main

import (
	"flag"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

func main() {
	if runtime.NumGoroutine() > 1 {
		pprof.Lookup("goroutine").WriteTo(os.Stdout, 1)
	}
	flag.VisitAll(func(f *flag.Flag) { fmt.Println("flag", f.Name) })
	if os.Getenv("GOMEMLIMIT") == "" && debug.SetMemoryLimit(-1) != math.MaxInt64 {
		fmt.Println("a memory limit")
	}
	// /debug/vars is left out: client_golang imports expvar, which registers it.
	for _, path := range []string{"/", "/metrics", "/healthz", "/headroom/", "/debug/headroom/", "/debug/pprof/"} {
		if _, pattern := http.DefaultServeMux.Handler(&http.Request{Method: http.MethodGet, URL: &url.URL{Path: path}}); pattern != "" {
			fmt.Println("handler", pattern)
		}
	}
	// client_golang registers the go_ and process_ families itself.
	families, _ := prometheus.DefaultGatherer.Gather()
	for _, family := range families {
		if name := family.GetName(); !strings.HasPrefix(name, "go_") && !strings.HasPrefix(name, "process_") {
			fmt.Println("metric", name)
		}
	}
}

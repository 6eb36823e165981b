package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/headroom/headroom/internal/load"
)

type capacityCommand struct {
	URL      string        `arg:"" help:"What to request, such as http://localhost:8080/orders. It will be overloaded for moments."`
	Method   string        `short:"X" placeholder:"METHOD" help:"The HTTP method. Default: GET, or POST with a body."`
	Header   []string      `short:"H" sep:"none" placeholder:"'NAME: VALUE'" help:"A header to send. Repeat for more."`
	Body     string        `short:"d" placeholder:"TEXT|@FILE" help:"The body to send."`
	Target   time.Duration `help:"The latency within which a reply is on time. Default: the most of 5 times the idle latency, twice the slowest idle reply and 50ms."`
	MaxRate  float64       `default:"20000" help:"Never send more requests a second than this."`
	MaxTime  time.Duration `default:"85s" help:"Stop after this long."`
	Step     time.Duration `default:"3s" help:"How long to hold each rate; longer for a slow service."`
	Insecure bool          `short:"k" help:"Accept any TLS certificate."`
	JSON     bool          `help:"Print the result as JSON."`
}

// highestMaxRate bounds the memory of a step. No one process sends so many requests.
const highestMaxRate = 1_000_000

func (c *capacityCommand) Run(ctx context.Context, std streams) error {
	switch {
	case math.IsNaN(c.MaxRate) || c.MaxRate < lowestRate || c.MaxRate > highestMaxRate:
		return fmt.Errorf("--max-rate is %v; give %v to %d requests a second", c.MaxRate, lowestRate, highestMaxRate)
	case c.Target < 0:
		return fmt.Errorf("--target is %v; give a latency such as 200ms", c.Target)
	case c.Step < 100*time.Millisecond:
		return fmt.Errorf("--step is %v; give 100ms or more", c.Step)
	case c.MaxTime <= c.Step:
		return fmt.Errorf("--max-time is %v, too short for a step of %v; raise it or lower --step", c.MaxTime, c.Step)
	}
	request, err := c.request()
	if err != nil {
		return err
	}
	sender, err := load.NewHTTP(&tls.Config{InsecureSkipVerify: c.Insecure}, request)
	if err != nil {
		return err
	}
	defer sender.Close()
	defer context.AfterFunc(ctx, sender.Close)()

	search := capacitySearch{
		sender: sender, progress: std.err,
		target: c.Target, step: c.Step, maxRate: c.MaxRate, deadline: time.Now().Add(c.MaxTime),
	}
	found, err := search.run(ctx)
	if err != nil {
		return fmt.Errorf("%s %s: %w", request.Method, request.URL.Redacted(), err)
	}
	report, err := newCapacityReport(found, request)
	if err != nil {
		return err
	}
	if c.JSON {
		return report.writeJSON(std.out)
	}
	return report.writeText(std.out)
}

func (c *capacityCommand) request() (*http.Request, error) {
	address, err := url.Parse(c.URL)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("the URL needs http:// or https:// and a host, as in http://localhost:8080/orders")
	}
	address.RawQuery = strings.ReplaceAll(address.RawQuery, " ", "%20")
	body, method := []byte(c.Body), http.MethodGet
	if file, ok := strings.CutPrefix(c.Body, "@"); ok {
		if body, err = os.ReadFile(file); err != nil {
			return nil, fmt.Errorf("--body: %w", err)
		}
	}
	if c.Body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequest(strings.ToUpper(cmp.Or(c.Method, method)), address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("--method is %q; give one such as GET or POST", c.Method)
	}
	for _, header := range c.Header {
		name, value, ok := strings.Cut(header, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("--header is %q; write it on one line as 'Name: value'", header)
		}
		request.Header.Add(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	if password, _ := address.User.Password(); address.User != nil && request.Header.Get("Authorization") == "" {
		request.SetBasicAuth(address.User.Username(), password)
	}
	if request.UserAgent() == "" {
		request.Header.Set("User-Agent", "headroom-capacity")
	}
	return request, nil
}

package soak

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/bench/internal/rig"
	"github.com/headroom/headroom/internal/load"
)

// kind is one sort of request in the mix.
type kind struct {
	route string
	share int
	// patience is the mean time after which its clients hang up, or 0 if they never do.
	patience time.Duration
	send     func(c *clients, ctx context.Context, route string) load.Outcome
}

var mix = []kind{
	{"GET /orders/{id}", 22, 0, (*clients).request},
	{"POST /orders", 4, 0, (*clients).request},
	{"GET /suggestions", 5, 0, (*clients).request},
	{"GET /partner", 12, 0, (*clients).request},
	{"GET /search", 10, 30 * time.Millisecond, (*clients).request},
	{"GET /stock/{id}", 8, 20 * time.Millisecond, (*clients).request},
	{"GET /panic", 2, time.Second, (*clients).request},
	{"GET /events", 1, time.Second, (*clients).request},
	{"POST /uploads", 1, 300 * time.Millisecond, (*clients).stallUpload},
	{rig.FullMethod("Get"), 20, 0, (*clients).call},
	{rig.FullMethod("Search"), 9, 30 * time.Millisecond, (*clients).call},
	{rig.FullMethod("Panic"), 2, 0, (*clients).call},
	{rig.FullMethod("Watch"), 1, time.Second, (*clients).watch},
	{rig.FullMethod("Import"), 1, 0, (*clients).importThree},
	{"job", 2, 500 * time.Millisecond, (*clients).runJob},
}

// clients is a load.Sender that draws each request from the mix.
type clients struct {
	t          *testing.T
	service    *service
	url        string
	transports [2]http.Transport // HTTP/1.1 and HTTP/2
	conn       *grpc.ClientConn
	deck       []kind
}

func newClients(t *testing.T, s *service, url, grpcAddress string) *clients {
	conn, err := rig.DialGRPC(grpcAddress)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	c := &clients{t: t, service: s, url: url, conn: conn}
	c.transports[0].MaxIdleConnsPerHost = 100
	c.transports[1].Protocols = new(http.Protocols)
	c.transports[1].Protocols.SetUnencryptedHTTP2(true)
	for _, k := range mix {
		for range k.share {
			c.deck = append(c.deck, k)
		}
	}
	return c
}

func (c *clients) Send(call load.Call) {
	k := c.deck[c.service.dice.Pick(len(c.deck))]
	go func() {
		ctx, hangUp := context.WithDeadline(context.Background(), call.Deadline())
		defer hangUp()
		if k.patience > 0 {
			defer time.AfterFunc(c.service.dice.LogNormal(k.patience, 0.7), hangUp).Stop()
		}
		outcome := k.send(c, ctx, k.route)
		if own := c.service.ledger.of(k.route); k.patience == 0 {
			own.sent.Add(1)
			switch outcome {
			case load.Succeeded:
				own.succeeded.Add(1)
			case load.Refused:
				own.refused.Add(1)
			}
		}
		call.Finish(outcome, 0, nil)
	}()
}

// user is one heavy user half of the time, and otherwise one never seen before.
func (c *clients) user() string {
	if c.service.dice.Pick(2) == 0 {
		return "heavy"
	}
	return rand.Text()
}

func (c *clients) request(ctx context.Context, route string) load.Outcome {
	if strings.HasPrefix(route, http.MethodPost) {
		return c.roundTrip(ctx, route, strings.NewReader("one tea"))
	}
	return c.roundTrip(ctx, route, nil)
}

// stallUpload sends the start of a body and no more.
func (c *clients) stallUpload(ctx context.Context, route string) load.Outcome {
	rest, end := io.Pipe()
	context.AfterFunc(ctx, func() { end.CloseWithError(ctx.Err()) })
	return c.roundTrip(ctx, route, struct {
		io.Reader
		io.Closer
	}{io.MultiReader(strings.NewReader("the start"), rest), rest})
}

func (c *clients) roundTrip(ctx context.Context, route string, body io.Reader) load.Outcome {
	method, path, _ := strings.Cut(route, " ")
	path = strings.Replace(path, "{id}", fmt.Sprint(c.service.dice.Pick(300)), 1)
	request, _ := http.NewRequestWithContext(ctx, method, c.url+path, body)
	request.Header.Set("X-User", c.user())
	reply, err := c.transports[c.service.dice.Pick(len(c.transports))].RoundTrip(request)
	if err == nil {
		_, err = io.Copy(io.Discard, reply.Body)
		reply.Body.Close()
	}
	switch {
	case err != nil:
		return load.Failed
	case reply.StatusCode == http.StatusOK:
		return load.Succeeded
	case reply.StatusCode == http.StatusTooManyRequests, reply.StatusCode == http.StatusServiceUnavailable:
		return load.Refused
	}
	return load.Failed
}

func (c *clients) call(ctx context.Context, method string) load.Outcome {
	ctx = metadata.AppendToOutgoingContext(ctx, "x-user", c.user())
	return grpcOutcome(c.conn.Invoke(ctx, method, new(emptypb.Empty), new(emptypb.Empty)))
}

// stream sends messages and returns the first answer. A failed send shows in that.
func (c *clients) stream(ctx context.Context, method string, messages int) (int64, error) {
	stream, err := c.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return 0, err
	}
	for range messages {
		stream.SendMsg(new(emptypb.Empty))
	}
	stream.CloseSend()
	answer := new(wrapperspb.Int64Value)
	if err := stream.RecvMsg(answer); err != nil {
		return 0, err
	}
	if err := stream.RecvMsg(new(emptypb.Empty)); err != io.EOF {
		return 0, err
	}
	return answer.GetValue(), nil
}

func (c *clients) watch(ctx context.Context, method string) load.Outcome {
	_, err := c.stream(ctx, method, 1)
	return grpcOutcome(err)
}

func (c *clients) importThree(ctx context.Context, method string) load.Outcome {
	received, err := c.stream(ctx, method, 3)
	if err == nil && received != 3 {
		c.t.Errorf("a stream delivered %d of 3 messages", received)
	}
	return grpcOutcome(err)
}

func grpcOutcome(err error) load.Outcome {
	switch status.Code(err) {
	case codes.OK:
		return load.Succeeded
	case codes.ResourceExhausted, codes.Unavailable:
		return load.Refused
	}
	return load.Failed
}

// runJob is a queue worker inside the service.
func (c *clients) runJob(ctx context.Context, route string) load.Outcome {
	own := c.service.ledger.of(route)
	own.arrived.Add(1)
	permit, err := c.service.guard.Wait(ctx, headroom.Request{Route: route, Priority: headroom.Sheddable})
	if err == nil {
		own.ran.Add(1)
		err = c.service.query(ctx)
		permit.Done(err)
	}
	return grpcOutcome(err)
}

func (c *clients) closeIdleConnections() {
	for i := range c.transports {
		c.transports[i].CloseIdleConnections()
	}
}

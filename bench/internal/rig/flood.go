package rig

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/headroom/headroom/bench/internal/scenario"
	"github.com/headroom/headroom/internal/load"
)

// Flood is what became of the messages on a scenario's streams.
type Flood struct {
	// Lost is the share of those sent that the server did not confirm.
	Lost scenario.Ratio
	// Served is those handled in the scored time, over the CPU's capacity.
	Served scenario.Ratio
}

const floodMessageSize = 1024

func floodStream(handler grpc.StreamHandler) grpc.StreamDesc {
	return grpc.StreamDesc{StreamName: "Flood", Handler: handler, ClientStreams: true, ServerStreams: true}
}

// serveFlood works on each message, and at last answers with two counts: all of them, and those in the scored time.
func (s *service) serveFlood(_ any, stream grpc.ServerStream) error {
	var received, scored int64
	for {
		if err := stream.RecvMsg(&wrapperspb.BytesValue{}); errors.Is(err, io.EOF) {
			return errors.Join(stream.SendMsg(wrapperspb.Int64(received)), stream.SendMsg(wrapperspb.Int64(scored)))
		} else if err != nil {
			return err
		}
		received++
		if s.serve(stream.Context(), 0) == nil && s.elapsed() >= s.Scenario.Calm() && s.elapsed() < s.Scenario.Length() {
			scored++
		}
	}
}

// flood is one client, on a connection of its own, that sends on all of the scenario's streams.
func flood(ctx context.Context, s scenario.Scenario, address string, run *Run) (result Flood, err error) {
	if s.Streams == 0 {
		return result, nil
	}
	conn, err := DialGRPC(address)
	if err != nil {
		return result, err
	}
	defer conn.Close()
	const timeToDrain = 20 * time.Second
	ctx, cancel := context.WithDeadline(ctx, run.Started.Add(s.Length()+timeToDrain))
	defer cancel()
	result.Served.Whole = run.CPUCapacity * run.Scored.Seconds()
	description := floodStream(nil)
	var mu sync.Mutex
	var senders sync.WaitGroup
	streams := make([]grpc.ClientStream, s.Streams)
	for i := range streams {
		if streams[i], err = conn.NewStream(ctx, &description, FullMethod(description.StreamName)); err != nil {
			return result, err
		}
	}
	for i, stream := range streams {
		senders.Go(func() {
			sent := sendFlood(stream, s, run, rand.New(rand.NewPCG(run.Seed, uint64(i)+2)))
			// A broken stream confirms nothing, so all of its messages count as lost.
			var received, scored wrapperspb.Int64Value
			_, _, _ = stream.CloseSend(), stream.RecvMsg(&received), stream.RecvMsg(&scored)
			mu.Lock()
			defer mu.Unlock()
			result.Lost.Part += float64(sent - received.Value)
			result.Lost.Whole += float64(sent)
			result.Served.Part += float64(scored.Value)
		})
	}
	senders.Wait()
	return result, nil
}

// sendFlood keeps to its schedule as far as backpressure lets it, and counts the messages that it tried.
func sendFlood(stream grpc.ClientStream, s scenario.Scenario, run *Run, random *rand.Rand) (sent int64) {
	message := wrapperspb.Bytes(make([]byte, floodMessageSize))
	var from time.Duration
	for _, phase := range s.Phases {
		for arrival := range load.Poisson(random, phase.StreamRate*run.CPUCapacity/float64(s.Streams), from, from+phase.Length) {
			time.Sleep(arrival.Due - time.Since(run.Started))
			if sent++; stream.SendMsg(message) != nil || time.Since(run.Started) > s.Length() {
				return sent
			}
		}
		from += phase.Length
	}
	return sent
}

package redisquota

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/headroom/headroom/quota/internal/meter"
)

// send runs operations in one round trip and fills in their replies. Only one
// send may run at a time, because the script drops a call that was overtaken.
func (s *Store) send(ctx context.Context, operations []*operation) error {
	s.calls.Add(1)
	s.sequence++
	if s.cluster != nil {
		return s.sendToCluster(ctx, operations)
	}
	return s.sendToServer(ctx, s.newCall(s.receiptKey, operations))
}

// sendToServer keeps a connection, as the pool's check of one costs a lone caller
// a system call. If that has gone bad, the call is sent again through the pool.
func (s *Store) sendToServer(ctx context.Context, call call) error {
	if s.kept == nil {
		s.kept = s.server.Conn()
	}
	err := call.read(s.script.Run(ctx, s.kept, call.keys, call.packed))
	if err == nil {
		return nil
	}
	_ = s.kept.Close() // it only returns the connection, or drops it
	s.kept = nil
	if timedOut(err) {
		return err
	}
	return call.read(s.script.Run(ctx, s.server, call.keys, call.packed))
}

// sendToCluster makes a call for each key, as a script may touch only one slot.
func (s *Store) sendToCluster(ctx context.Context, operations []*operation) error {
	byKey := map[string][]*operation{}
	for _, o := range operations {
		byKey[o.key] = append(byKey[o.key], o)
	}
	calls := make([]call, 0, len(byKey))
	for key, operations := range byKey {
		calls = append(calls, s.newCall(key+":call:"+s.instance, operations))
	}
	err := s.pipeline(ctx, calls, s.script.EvalSha)
	if errors.Is(err, redis.ErrNoScript) || redis.HasErrorPrefix(err, "NOSCRIPT") {
		// The calls that did run are answered from their receipts.
		err = s.pipeline(ctx, calls, s.script.Eval)
	}
	return err
}

func (s *Store) pipeline(ctx context.Context, calls []call, run func(context.Context, redis.Scripter, []string, ...any) *redis.Cmd) error {
	pipeline := s.client.Pipeline()
	commands := make([]*redis.Cmd, len(calls))
	for i, call := range calls {
		commands[i] = run(ctx, pipeline, call.keys, call.packed)
	}
	_, err := pipeline.Exec(ctx)
	for i := 0; i < len(calls) && err == nil; i++ {
		err = calls[i].read(commands[i])
	}
	return err
}

// call is one run of the script.
type call struct {
	operations []*operation
	keys       []string
	packed     []byte
}

func (s *Store) newCall(receiptKey string, operations []*operation) call {
	keys := append(make([]string, 0, 1+len(operations)), receiptKey)
	packed := appendNumber(make([]byte, 0, numberSize+operationSize*len(operations)), float64(s.sequence))
	for _, o := range operations {
		keys, packed = append(keys, o.key), o.appendTo(packed)
	}
	for _, o := range operations {
		if o.limit.Algorithm == meter.SlidingLog {
			keys = append(keys, o.key+":log")
		}
	}
	return call{operations, keys, packed}
}

func (c *call) read(command *redis.Cmd) error {
	text, err := command.Text()
	if err != nil {
		return err
	}
	if len(text) != numberSize+replySize*len(c.operations) {
		return errors.New("the script's reply has the wrong length")
	}
	packed := []byte(text)[numberSize:]
	for i, o := range c.operations {
		o.readReply(packed[i*replySize:])
	}
	return nil
}

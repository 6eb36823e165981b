package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// The conditions that a service can be put in.
const (
	healthy = iota
	slow
	hanging
	broken
)

// trouble is a service's condition.
type trouble struct{ atomic.Int32 }

// pool stands for a database's connections.
type pool chan struct{}

func (p pool) query(ctx context.Context, condition *trouble) error {
	duration := 10 * time.Millisecond
	switch condition.Load() {
	case slow:
		duration *= 20
	case hanging:
		<-ctx.Done()
		return ctx.Err()
	case broken:
		return errors.New("the database is down")
	}
	select {
	case p <- struct{}{}:
		time.Sleep(duration)
		<-p
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

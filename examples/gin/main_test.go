package main

import (
	"testing"

	"github.com/headroom/headroom/examples/internal/servetest"
)

func TestRoutesAndRefusals(t *testing.T) { servetest.Greets(t, newHandler, "GET /users/:name") }

package main

import (
	"bytes"
	"os"
	"testing"
)

func TestDashboardIsUpToDate(t *testing.T) {
	want, err := render()
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile("../headroom.json")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(bytes.ReplaceAll(got, []byte("\r"), nil), want) {
		t.Error("grafana/headroom.json is out of date; run go generate in deploy/")
	}
}

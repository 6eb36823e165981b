package telemetry_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
	"github.com/headroom/headroom/telemetry"
)

type line struct {
	Level, Msg, Guard, Kind, Subject, Old, New, Reason string
	Changes                                            int
	Input                                              map[string]float64
}

// lineWriter is a log that can be read while it is written, and that stalls until open is closed.
type lineWriter struct {
	open  chan struct{}
	lines chan []byte
}

func (w lineWriter) Write(text []byte) (int, error) {
	<-w.open
	w.lines <- bytes.Clone(text)
	return len(text), nil
}

func (w lineWriter) take(t *testing.T) (lines []line, changes int) {
	t.Helper()
	synctest.Wait()
	for range len(w.lines) {
		var l line
		if err := json.Unmarshal(<-w.lines, &l); err != nil {
			t.Fatal(err)
		}
		lines, changes = append(lines, l), changes+l.Changes
	}
	return lines, changes
}

// withStalledLog runs test in virtual time on a guard whose log is stalled.
func withStalledLog(t *testing.T, test func(t *testing.T, guard *headroom.Guard, log lineWriter, stop func())) {
	synctest.Test(t, func(t *testing.T) {
		guard := guardtest.New(t, headroom.WithName("shop"))
		log := lineWriter{make(chan struct{}), make(chan []byte, 10_000)}
		stop := telemetry.Log(guard, slog.New(slog.NewJSONHandler(log, nil)))
		defer stop()
		test(t, guard, log, stop)
	})
}

func capChange(subject string, from int) headroom.Event {
	return headroom.Event{Kind: admit.EventLimit, Subject: subject, Old: strconv.Itoa(from), New: strconv.Itoa(from + 1)}
}

func TestRecordHasValuesCauseAndInputs(t *testing.T) {
	withStalledLog(t, func(t *testing.T, guard *headroom.Guard, log lineWriter, _ func()) {
		close(log.open)
		guard.Publish(headroom.Event{
			Kind: admit.EventBreaker, Subject: "stock\xff", Old: "closed", New: "open", Reason: "error_ratio",
			Message: "it failed", Inputs: []admit.Input{{Name: "error_ratio", Value: 0.6}},
		})
		lines, _ := log.take(t)
		if len(lines) != 1 {
			t.Fatalf("lines = %+v", lines)
		}
		l := lines[0]
		got := []string{l.Level, l.Msg, l.Guard, l.Kind, l.Subject, l.Old, l.New, l.Reason}
		want := []string{"WARN", "it failed", "shop", "breaker", "stock\uFFFD", "closed", "open", "error_ratio"}
		if !slices.Equal(got, want) || l.Changes != 1 || l.Input["error_ratio"] != 0.6 {
			t.Errorf("line = %+v", l)
		}
	})
}

func TestBusySubjectIsSummedUpAndHidesNoOther(t *testing.T) {
	withStalledLog(t, func(t *testing.T, guard *headroom.Guard, log lineWriter, _ func()) {
		close(log.open)
		for i := range 100 {
			guard.Publish(capChange("a", i))
			time.Sleep(10 * time.Millisecond)
		}
		guard.SetMode(headroom.Shadow)
		if lines, _ := log.take(t); len(lines) != 4 || lines[3].New != "shadow" {
			t.Fatalf("at once: %+v, want three changes of the cap and the mode", lines)
		}
		time.Sleep(5 * time.Second)
		if lines, changes := log.take(t); len(lines) != 1 || changes != 97 || lines[0].Old != "3" || lines[0].New != "100" {
			t.Errorf("later: %+v, want one line for 97 changes, from 3 to 100", lines)
		}
	})
}

func TestManySubjectsMakeFewLines(t *testing.T) {
	withStalledLog(t, func(t *testing.T, guard *headroom.Guard, log lineWriter, stop func()) {
		close(log.open)
		for i := range 2000 {
			guard.Publish(capChange(strconv.Itoa(i), i))
			synctest.Wait()
		}
		stop()
		if lines, changes := log.take(t); len(lines) > 40 || changes != 2000 {
			t.Errorf("%d lines count %d changes, want at most 40 that count 2000", len(lines), changes)
		}
	})
}

func TestStalledLogDelaysNoRequestAndLosesNoCount(t *testing.T) {
	for name, laterEvents := range map[string]int{"silence follows": 0, "events follow": 5} {
		t.Run(name, func(t *testing.T) {
			withStalledLog(t, func(t *testing.T, guard *headroom.Guard, log lineWriter, _ func()) {
				start := time.Now()
				for i := range 5000 {
					guard.Publish(capChange("a", i))
					permit, err := guard.Acquire(t.Context(), headroom.Request{})
					if err != nil {
						t.Error(err)
					}
					permit.Done(nil)
				}
				if waited := time.Since(start); waited != 0 {
					t.Errorf("requests waited %v", waited)
				}
				close(log.open)
				synctest.Wait()
				for i := range laterEvents {
					guard.Publish(capChange("a", i))
				}
				time.Sleep(6 * time.Second)
				if _, changes := log.take(t); changes != 5000+laterEvents {
					t.Errorf("the log counts %d changes, want %d", changes, 5000+laterEvents)
				}
			})
		})
	}
}

func TestClosingTheGuardEndsTheLog(t *testing.T) {
	// The bubble fails the test if a goroutine outlives it.
	synctest.Test(t, func(t *testing.T) {
		guard := guardtest.New(t)
		telemetry.Log(guard, slog.New(slog.NewTextHandler(io.Discard, nil)))
		guard.SetMode(headroom.Shadow)
		guard.Close()
	})
}

func TestChangesBeforeTheLogBeganAreWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := guardtest.New(t)
		guard.SetMode(headroom.Shadow)
		log := lineWriter{make(chan struct{}), make(chan []byte, 10)}
		close(log.open)
		defer telemetry.Log(guard, slog.New(slog.NewJSONHandler(log, nil)))()
		guard.SetMode(headroom.Off)
		if lines, _ := log.take(t); len(lines) != 2 || lines[0].New != "shadow" || lines[1].New != "off" {
			t.Errorf("lines = %+v", lines)
		}
	})
}

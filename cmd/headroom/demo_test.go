package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestDemoShowsTheDifferenceAndKeepsServingTheConsole(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	reader, writer := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- run(ctx, []string{"demo", "--overload", "4s", "--keep"}, streams{writer, writer})
		writer.Close()
	}()
	var text string
	for lines := bufio.NewScanner(reader); strings.Count(text, "WITH HEADROOM") < 2 && lines.Scan(); {
		text += lines.Text() + "\n"
	}
	go io.Copy(io.Discard, reader)

	onTime := func(side string) int {
		match := regexp.MustCompile(side + ` Headroom +(\d+) on time`).FindStringSubmatch(text)
		if match == nil {
			t.Fatalf("no summary %s Headroom in:\n%s", side, text)
		}
		count, _ := strconv.Atoi(match[1])
		return count
	}
	if onTime("with") <= onTime("without") {
		t.Errorf("Headroom made no difference:\n%s", text)
	}
	reply, err := http.Get(regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(text))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if page, _ := io.ReadAll(reply.Body); !strings.Contains(string(page), "<html") {
		t.Errorf("the console answered %s: %.200s", reply.Status, page)
	}
	if interrupt(); <-status != 0 {
		t.Error("an interrupt is the way to end --keep, and no failure")
	}
}

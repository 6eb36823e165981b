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
	// Neither side is on time while the machine starves this process, so a later cycle may show it.
	const cycles = 10
	var text string
	shown, summary := false, regexp.MustCompile(`without Headroom +(\d+) on time.*\n +with Headroom +(\d+) on time`)
	for lines := bufio.NewScanner(reader); !shown && strings.Count(text, "WITH HEADROOM") <= cycles && lines.Scan(); {
		text += lines.Text() + "\n"
		if summaries := summary.FindAllStringSubmatch(text, -1); summaries != nil && strings.Contains(lines.Text(), "WITH HEADROOM") {
			without, _ := strconv.Atoi(summaries[len(summaries)-1][1])
			with, _ := strconv.Atoi(summaries[len(summaries)-1][2])
			shown = with > 2*without
		}
	}
	go io.Copy(io.Discard, reader)
	if !shown {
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

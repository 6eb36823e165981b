package telemetry_test

import (
	"log"
	"log/slog"
	"os"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/telemetry"
)

func ExampleLog() {
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
	withoutTime := func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	}
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTime}))

	stop := telemetry.Log(guard, logger)
	defer stop()

	guard.SetMode(headroom.Shadow)
	// Output: level=INFO msg="mode enforce -> shadow" guard=default kind=mode subject=default old=enforce new=shadow reason=set changes=1
}

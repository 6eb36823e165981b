package rules

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/headroom/headroom/internal/pause"
)

const (
	// settleTime is how long a file must go unwritten to count as whole.
	settleTime = 100 * time.Millisecond
	// maxSettles lets a file load even if it is replaced all the time.
	maxSettles   = 10
	filePollTime = time.Second
)

// FromFile returns a source that follows a file, whether it is saved in place,
// renamed over or reached through links that change, as in a ConfigMap volume.
func FromFile(path string) Source { return fileSource(path) }

type fileSource string

// Read waits for a file that was just written to settle, since the first half of a valid file may be valid too.
func (s fileSource) Read(ctx context.Context) ([]byte, error) {
	text, fresh, err := s.readOnce()
	for range maxSettles {
		if !fresh {
			break
		}
		if !pause.For(ctx, settleTime) {
			return nil, ctx.Err()
		}
		earlier := text
		text, fresh, err = s.readOnce()
		fresh = fresh && !bytes.Equal(text, earlier)
	}
	return text, err
}

func (s fileSource) readOnce() (text []byte, fresh bool, err error) {
	file, err := os.Open(string(s))
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	if text, err = readBounded(file); err != nil {
		return nil, false, err
	}
	info, err := file.Stat()
	return text, err == nil && info.Mode().IsRegular() && time.Since(info.ModTime()).Abs() < settleTime, err
}

// Watch listens to the directory, because a watch on the file ends when it is
// replaced. It also polls: network file systems send no events, and watches can run out.
func (s fileSource) Watch(ctx context.Context, changed func()) {
	var events <-chan fsnotify.Event
	var failures <-chan error
	if watcher, err := fsnotify.NewWatcher(); err == nil {
		defer watcher.Close()
		if watcher.Add(filepath.Dir(string(s))) == nil {
			events, failures = watcher.Events, watcher.Errors
		}
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for soon := true; ; {
		suspect := false
		select {
		case <-ctx.Done():
			return
		case err := <-failures:
			suspect = errors.Is(err, fsnotify.ErrEventOverflow)
		case event := <-events:
			// A swapped link has another name. Only writes to other files are surely not ours.
			suspect = event.Op != fsnotify.Write || filepath.Base(event.Name) == filepath.Base(string(s))
		case <-timer.C:
			changed()
			soon = false
			timer.Reset(filePollTime)
		}
		if suspect && !soon {
			soon = true
			timer.Reset(settleTime)
		}
	}
}

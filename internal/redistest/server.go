// Package redistest starts real Redis servers on loopback for tests and benchmarks.
package redistest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// patience is generous, because the machine may be busy.
const patience = 30 * time.Second

// Server is one redis-server process. It is killed when its test ends.
type Server struct {
	// Addr is its host and port, and URL the same with a scheme.
	Addr, URL string
	Port      int
	// Client is connected to it, with the password if its configuration has one.
	Client *redis.Client

	t         testing.TB
	directory string
	flags     []string
	process   *exec.Cmd
	exited    chan struct{}
}

// Start runs a server with further lines of configuration, such as "requirepass secret".
// With a line that starts with "sentinel" it is a sentinel.
func Start(t testing.TB, configuration ...string) *Server {
	t.Helper()
	return start(t, func() []string { return configuration })
}

// start tries several ports, as another program may take one between FreePort and the server's start.
func start(t testing.TB, configure func() []string) *Server {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		t.Fatal("redis-server is not on PATH; install it, or run ./scripts/test")
	}
	s := &Server{t: t, directory: t.TempDir()}
	var err error
	for range 3 {
		s.Port = FreePort(t)
		s.Addr = net.JoinHostPort("127.0.0.1", strconv.Itoa(s.Port))
		s.URL = "redis://" + s.Addr
		options := &redis.Options{Addr: s.Addr, MaxRetries: -1}
		lines := []string{fmt.Sprint("port ", s.Port), "bind 127.0.0.1", `save ""`, "logfile redis.log"}
		for _, line := range configure() {
			if password, ok := strings.CutPrefix(line, "requirepass "); ok {
				options.Password = password
			}
			if strings.HasPrefix(line, "sentinel ") {
				s.flags = []string{"--sentinel"}
			}
			lines = append(lines, line)
		}
		if err = os.WriteFile(filepath.Join(s.directory, "redis.conf"), []byte(strings.Join(lines, "\n")), 0o600); err != nil {
			break
		}
		if err = s.run(); err == nil {
			s.Client = redis.NewClient(options)
			t.Cleanup(func() {
				s.Client.Close()
				s.Kill()
			})
			return s
		}
	}
	t.Fatal(err)
	return nil
}

func (s *Server) run() error {
	logPath := filepath.Join(s.directory, "redis.log")
	_ = os.Remove(logPath) // there is none on the first run
	process, exited := exec.Command("redis-server", append([]string{"redis.conf"}, s.flags...)...), make(chan struct{})
	process.Dir = s.directory
	var output strings.Builder
	process.Stdout, process.Stderr = &output, &output
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // it ends by being killed
		close(exited)
	}()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		log, _ := os.ReadFile(logPath)
		if strings.Contains(string(log), "Ready to accept connections") || strings.Contains(string(log), "Sentinel ID is") {
			return nil
		}
		select {
		case <-exited:
			return fmt.Errorf("redis-server did not start:\n%s%s", &output, log)
		case <-time.After(5 * time.Millisecond):
		}
	}
	s.Kill()
	return fmt.Errorf("redis-server was not ready within %v", patience)
}

// Kill ends the server at once, and its data with it.
func (s *Server) Kill() {
	_ = s.process.Process.Kill() // it may have ended already
	<-s.exited
}

// Restart runs a killed server again on the same port.
func (s *Server) Restart() {
	s.t.Helper()
	if err := s.run(); err != nil {
		s.t.Fatal(err)
	}
}

// Freeze stops the process, so that connections are accepted and never answered.
func (s *Server) Freeze() { s.signal("-STOP") }

// Thaw lets a frozen server go on.
func (s *Server) Thaw() { s.signal("-CONT") }

// signal goes through the shell's kill, as package syscall has these signals only on Unix.
func (s *Server) signal(name string) {
	if output, err := exec.Command("sh", "-c", fmt.Sprint("kill ", name, " ", s.process.Process.Pid)).CombinedOutput(); err != nil {
		s.t.Errorf("kill %s: %v: %s", name, err, output)
	}
}

// Do runs a command and returns its reply as text.
func (s *Server) Do(arguments ...any) string {
	s.t.Helper()
	reply, err := s.Client.Do(context.Background(), arguments...).Result()
	if err != nil {
		s.t.Fatalf("%v: %v", arguments, err)
	}
	return fmt.Sprint(reply)
}

// FreePort returns a loopback port that was free a moment ago.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	address, _ := listener.Addr().(*net.TCPAddr)
	return address.Port
}

// Await fails the test unless a condition comes to hold.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

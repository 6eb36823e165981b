// Package soak runs one service with every feature on through changing load and
// faults, and checks that nothing leaks and that every request is counted once.
// It is a test, a few seconds long unless -length says otherwise. See ../README.md.
package soak

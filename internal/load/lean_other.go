//go:build !linux

package load

import "net"

// Lean returns conn. Only Linux has a cheaper way to use it.
func Lean(conn net.Conn) net.Conn { return conn }
